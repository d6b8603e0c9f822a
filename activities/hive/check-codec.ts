import { randomUUID } from 'node:crypto';
import { Readable } from 'node:stream';
import { createTemporaryTable, textFormat } from '../../connectors/hive/ddl';
import { scratchName } from '../../connectors/hive/load-sql';
import type { HiveSession } from '../../connectors/hive/session';
import { qualify } from '../../connectors/hive/sql';
import { locationUrl } from '../../connectors/stores/location';
import { compress, SUFFIXES } from '../../formats/compression/compress';
import { DecantError } from '../../job/errors';
import { displayName, EXACT_DIALECT } from '../../job/hive-table';
import type { Publication } from './deliveries';

const LINE = 'decant';

/** Not every cluster has these two codecs, and Hive reads a file with an unknown suffix as plain text. */
export async function checkCodec(session: HiveSession, { target, work, plan }: Publication): Promise<void> {
  const { type, compression } = plan.format;
  if (type !== 'text' || (compression !== 'zstd' && compression !== 'lzop')) return;
  const path = `${work.path}/codec-${randomUUID()}`;
  await target.store.makeDirectory(path);
  const content = compress(Readable.from([Buffer.from(`${LINE}\n`)]), compression);
  await target.store.write(`${path}/sample${SUFFIXES[compression]}`, content);

  const sample = scratchName(plan.name);
  const columns = [{ name: 'line', type: 'string' }];
  const location = locationUrl({ ...target.location, path });
  await session.run(createTemporaryTable(sample, { columns, keys: [], format: textFormat(EXACT_DIALECT), location }));
  const refuse = (reason: string): DecantError =>
    new DecantError(
      'Refused',
      `Hive cannot read ${compression} text, so ${displayName(plan.name)} is left as it was. Choose gzip in ` +
        `\`format.compression\`, or install the codec. ${reason}`,
      'format.compression',
    );
  const rows = await session.run(`SELECT line FROM ${qualify(sample)}`).catch((error: unknown) => {
    throw error instanceof DecantError && !error.retryable ? refuse(error.message) : error;
  });
  if (rows.join() !== LINE) throw refuse('It takes such a file for plain text.');
}
