// The oracle's source of truth: every state that the table `item` has been in, replayed from the server's log.
import { execFile } from 'node:child_process';
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';

/** The columns that are compared, as text. `seen` is in seconds since 1970. */
export interface Row {
  id: string;
  version: string;
  place: string;
  name: string;
  seen: string;
}

/** From one commit up to another, which is left out. Commits are numbered in the log's order. */
export interface Period {
  from: number;
  to: number;
}

export interface Version extends Period {
  row: Row;
}

/** One table, for as long as it was called `item`. A swap or a TRUNCATE starts another. */
export interface Table extends Period {
  versions: Map<string, Version[]>;
}

export const overlap = (a: Period, b: Period): Period => ({ from: Math.max(a.from, b.from), to: Math.min(a.to, b.to) });
export const isEmpty = ({ from, to }: Period) => from >= to;

const ROW_EVENT =
  /^### (?<verb>INSERT|UPDATE|DELETE)[A-Z ]* `\w+`\.`(?<name>\w+)`\n(?<images>(?:### (?:SET|WHERE| ).*\n)+)/;
const OTHER_EVENT = /^(?<statement>COMMIT|TRUNCATE item|RENAME TABLE item TO gone, next TO item|CREATE TABLE next)\b/;

/** A change to a row, whose values start with those of `Row`, or one of the statements of OTHER_EVENT. */
export type LogEvent = { verb: string; name: string; values: string[] } | { statement: string };

export async function readBinaryLog(dataDir: string, database: string): Promise<LogEvent[]> {
  const logs = readdirSync(dataDir).filter((name) => /^log\.\d+$/.test(name));
  const { stdout } = await promisify(execFile)(
    'mariadb-binlog',
    ['--base64-output=decode-rows', '-v', `--database=${database}`, ...logs.sort().map((name) => join(dataDir, name))],
    { maxBuffer: 2 ** 30 },
  );
  return [...stdout.matchAll(new RegExp(`${ROW_EVENT.source}|${OTHER_EVENT.source}`, 'gm'))].map(({ groups }) => {
    const { verb, name, images, statement } = groups;
    if (statement) return { statement };
    // An update shows the old row and then the new one.
    const newest = images.split('### SET').at(-1);
    return { verb, name, values: [...newest.matchAll(/@\d+='?([^'\n]*)/g)].map(([, value]) => value) };
  });
}

/** One line of PostgreSQL's `test_decoding`. The shop announces its DDL in messages, which that plugin would not show. */
export function parseDecoded(line: string): LogEvent[] {
  const { statement } = OTHER_EVENT.exec(line.replace(/^message: .* content:/, ''))?.groups ?? {};
  if (statement) return [{ statement }];
  const [, name, verb, image] = /^table public\.(\w+): (INSERT|UPDATE|DELETE): (.*)/.exec(line) ?? [];
  if (!verb) return [];
  const values = [...image.matchAll(/\]:(?:'([^']*)'|(\S+))/g)].map(([, quoted, bare]) => quoted ?? bare);
  const [id, version, place, text, seen] = values;
  return [{ verb, name, values: [id, version, place, text, `${Date.parse(seen) / 1000 || 'NULL'}`] }];
}

export function replay(events: LogEvent[]) {
  let now = 0;
  const newTable = (): Table => ({ from: now, to: Infinity, versions: new Map() });
  const tables = [newTable()];
  const named = { item: tables[0], next: newTable() };
  /** The commit at which each row of the table `mark` was written. */
  const marks = new Map<number, number>();

  for (const { verb, name, values, statement } of events) {
    if (statement === 'COMMIT') now++;
    else if (statement === 'CREATE TABLE next') named.next = newTable();
    else if (statement) {
      named.item.to = ++now;
      named.item = statement.startsWith('RENAME') ? { ...named.next, from: now } : newTable();
      tables.push(named.item);
    } else {
      const [id, version, place, text, seen] = values;
      if (name === 'mark') marks.set(Number(id), now);
      if (!(name in named)) continue;
      const versions: Version[] = named[name].versions.get(id) ?? [];
      named[name].versions.set(id, versions);
      if (verb !== 'INSERT') versions.at(-1).to = now;
      if (verb !== 'DELETE') versions.push({ from: now, to: Infinity, row: { id, version, place, name: text, seen } });
    }
  }
  return { tables, marks };
}
