import { createHash } from 'node:crypto';
import { mkdirSync, readFileSync, utimesSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { tempDir } from '../../support/decant';
import type { TestDatabase } from '../../support/mysql';

/** When the fixtures were written, in seconds. A staged export knows its input by this. */
const WRITTEN = 1_717_236_000;

const sha256 = (text: string) => createHash('sha256').update(text).digest('hex');

/** Puts a fixture's tables into the database and its files into a new directory, and gives the rest. */
export async function restore(db: TestDatabase, name: string) {
  const text = readFileSync(join(__dirname, 'fixtures', `${name}.json`), 'utf8');
  const { table, sql } = JSON.parse(text);
  await db.query(`DROP TABLE IF EXISTS _decant_ledger, ${table}; ${sql}`);

  const root = tempDir();
  const server = new URL(db.url.replace('jdbc:', ''));
  const [{ 'Create Table': definition }] = await db.query(`SHOW CREATE TABLE ${table}`);
  // Spelt out here, since the product's own digests would follow a change that strands every stored one.
  const source = JSON.stringify([server.hostname, Number(server.port), db.name, table, null, null]);
  const fixture = JSON.parse(
    text
      .replaceAll('<root>', root)
      .replaceAll('<server>', server.host)
      .replaceAll('<database>', db.name)
      .replaceAll('<source>', sha256(source).slice(0, 32))
      .replaceAll('<definition>', sha256(definition).slice(0, 16)),
  );

  if (fixture.ledger) await db.query('INSERT INTO _decant_ledger VALUES ?', [fixture.ledger]);
  for (const [file, content] of Object.entries<string | { base64: string } | null>(fixture.files)) {
    const path = join(root, file);
    mkdirSync(content === null ? path : dirname(path), { recursive: true });
    if (content === null) continue;
    writeFileSync(path, typeof content === 'string' ? content : Buffer.from(content.base64, 'base64'));
    utimesSync(path, WRITTEN, WRITTEN);
  }
  return { ...fixture, out: join(root, 'out') };
}
