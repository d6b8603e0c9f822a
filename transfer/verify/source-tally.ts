import { shapeOf } from '../../formats/checksum/file-shape';
import { FileValues } from '../../formats/checksum/file-values';
import { RowHasher } from '../../formats/checksum/row-hasher';
import { RunningTally } from '../../formats/checksum/tally';
import { TeeSink } from '../../formats/checksum/tee-sink';
import type { EncoderOptions } from '../../formats/create-encoder';
import type { Tap } from '../../formats/encoder';

/** Tallies the values that an encoder writes. */
export class SourceTally extends RunningTally {
  readonly tap: Tap;

  constructor(options: EncoderOptions) {
    super();
    const values = new FileValues(shapeOf(options));
    this.tap = (file) => new TeeSink(file, values.expect(new RowHasher(values.columns, this.add)));
  }
}
