import type { Altered } from '../../job/result';
import type { RowSink } from '../../job/row-sink';
import type { DelimiterReplacer } from '../text/delimiter-replacer';
import { ForwardingSink } from './forwarding-sink';

/** Applies `format.replaceDelimiters`. */
export class ReplacingSink extends ForwardingSink {
  constructor(
    next: RowSink,
    private readonly replacer: DelimiterReplacer,
    private readonly altered: Altered,
  ) {
    super(next);
  }

  override text(column: number, bytes: Buffer, start: number, end: number): void {
    if (!this.replacer.replace(bytes, start, end)) {
      this.next.text(column, bytes, start, end);
      return;
    }
    this.altered.delimiters = (this.altered.delimiters ?? 0) + 1;
    this.next.text(column, this.replacer.result.bytes, 0, this.replacer.result.length);
  }
}
