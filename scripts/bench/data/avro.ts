import { createWriteStream, mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { finished } from 'node:stream/promises';
import { createFileDecoder } from 'avsc';
import { type Destination, localFolder, sizesOfFiles } from './destinations';
import { clientLine, clientText } from './readers';
import type { Table } from './table';

const isoTime = (milliseconds: number): string => new Date(milliseconds).toISOString();

/** By DuckDB's type. Any other value is spelled as it is. */
const SPELLINGS: Record<string, (value: never) => string> = {
  'DECIMAL(12,2)': (bytes: Buffer) => `${bytes.readIntBE(0, bytes.length)}e-2`,
  DATE: (days: number) => isoTime(days * 86_400_000).slice(0, 10),
  TIMESTAMP: (microseconds: number) => isoTime(microseconds / 1000),
};

/** The library avsc reads the files, since DuckDB lacks Avro's decimals. */
export function avroFolder(work: string, { columns }: Table): Destination {
  const folder = localFolder(work);
  const lineOf = (row: Record<string, never>): string =>
    clientLine(
      columns.map(({ name, type }) =>
        row[name] === null ? undefined : (SPELLINGS[type] ?? String)(row[name] as never),
      ),
    );
  return {
    ...folder,
    flags: ['--as-avrodatafile'],
    dir: join(folder.root, 'text'),
    reader: clientText,
    async fetch(dir): Promise<void> {
      mkdirSync(dir);
      const output = createWriteStream(join(dir, 'rows'));
      for (const [file] of sizesOfFiles(folder.dir, '.avro')) {
        await finished(
          createFileDecoder(file).on('data', (row) => output.write(lineOf(row))),
          { writable: false },
        );
      }
      await finished(output.end());
    },
  };
}
