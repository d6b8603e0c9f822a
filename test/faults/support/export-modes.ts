import type { Moment } from './statement-trap';
import { byDatabase, IS_BRIDGED } from './tested-database';

const rows = (from: number, to: number, word: string) =>
  Array.from({ length: to - from + 1 }, (_, index) => `${from + index},${word} ${from + index}`);

export const OLD = rows(1, 200, 'old');
const NEW = rows(101, 500, 'new');
/** Each line twice running, so that no retry can get away with dropping what looks like a repeat. */
const DOUBLED = NEW.slice(0, 200).flatMap((line) => [line, line]);
const UNTOUCHED = OLD.slice(0, 100);
const ADD_ROW = 'INSERT INTO $t VALUES (a, b)';

export interface Mode {
  /** `$t` stands for the table's name. */
  destination: Record<string, unknown>;
  method: 'transaction' | 'swap' | 'direct';
  keyed?: boolean;
  prepare?: string;
  /** Whether a third column makes the input large, and no speed limit applies. */
  isLarge?: boolean;
  input: string[];
  outcome: string[];
  counts: Record<string, number>;
  /** The lines that it sets aside. */
  bad?: string[];
}

const insert: Mode = {
  destination: { table: '$t' },
  method: 'transaction',
  input: DOUBLED,
  outcome: [...OLD, ...DOUBLED],
  counts: { inserted: 400 },
};
const replace: Mode = {
  destination: { table: '$t', mode: 'replace' },
  method: byDatabase('swap', 'transaction'),
  input: DOUBLED,
  outcome: DOUBLED,
  counts: { inserted: 400, deleted: 200 },
};
const update: Mode = {
  destination: { table: '$t', mode: 'update', key: ['id'] },
  method: 'transaction',
  keyed: true,
  input: NEW,
  outcome: [...UNTOUCHED, ...NEW.slice(0, 100)],
  counts: { updated: 100, unmatched: 300 },
};

/** Among every 50 lines, one does not parse and one is too long. */
const MIXED = DOUBLED.flatMap((line, index) => (index % 50 === 9 ? [line, `x${line}`, line + '!'.repeat(20)] : line));

const throughGivenTable = (mode: Mode): Mode => ({
  ...mode,
  destination: { ...mode.destination, stagingTable: '$t_stage' },
  prepare: 'CREATE TABLE $t_stage (LIKE $t)',
});

export const MODES = {
  insert,
  update,
  upsert: {
    ...update,
    destination: { ...update.destination, mode: 'upsert' },
    outcome: [...UNTOUCHED, ...NEW],
    counts: { updated: 100, inserted: 300 },
  },
  replace,
  replaceWithTrigger: {
    ...replace,
    method: 'transaction',
    prepare: byDatabase(
      'CREATE TRIGGER $t_tie BEFORE INSERT ON $t FOR EACH ROW SET NEW.id = NEW.id',
      `CREATE FUNCTION $t_tie() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END';
      CREATE TRIGGER tie BEFORE INSERT ON $t FOR EACH ROW EXECUTE FUNCTION $t_tie()`,
    ),
  },
  replaceWhere: {
    ...insert,
    destination: { table: '$t', mode: 'replace-where', where: 'id > 100' },
    outcome: [...UNTOUCHED, ...DOUBLED],
    counts: { inserted: 400, deleted: 100 },
  },
  call: {
    ...insert,
    destination: { procedure: '$t_add', mode: 'call' },
    prepare: `CREATE PROCEDURE $t_add(a INT, b VARCHAR(20)) ${byDatabase(ADD_ROW, `LANGUAGE sql AS '${ADD_ROW}'`)}`,
    counts: {},
  },
  setAside: {
    ...insert,
    input: MIXED,
    bad: MIXED.filter((line) => /[x!]/.test(line)),
    counts: { inserted: 400, badRows: 16 },
  },
  largeInsert: { ...insert, isLarge: true },
  largeReplace: { ...replace, isLarge: true, prepare: 'CREATE INDEX $t_name ON $t (name)' },
  givenInsert: throughGivenTable(insert),
  givenReplace: throughGivenTable(replace),
  withoutCreate: { ...insert, method: 'direct' },
} satisfies Record<string, Mode>;

export type ModeName = keyof typeof MODES;

const spelt = (item: string) => byDatabase(Buffer.from(item).toString('hex'), item);
const ledgerRow = (item: string, end = "'") => new RegExp(`INTO \\S*_decant_ledger.*'${spelt(item)}${end}`, 's');
const COMMIT = IS_BRIDGED ? /COMMIT\0/ : /COMMIT\W?$/;
/** MariaDB's bulk insert is a packet with no SQL. */
const LOAD = IS_BRIDGED ? /decant \*\/ INSERT.*\$1/ : /decant \*\/ (LOAD DATA|COPY)|^.{3}\0\xfa/s;
const RENAME = /RENAME TABLE/;

/** The points of a run at which a fault can be made to strike. */
export function momentsOf({ method }: Mode) {
  const commit = { transaction: [ledgerRow('outcome'), COMMIT], swap: [RENAME], direct: [COMMIT] }[method];
  return {
    claimed: ['after', ledgerRow('claim')],
    planned: ['after', ledgerRow('pieces', '')],
    beforeBatch: ['before', LOAD],
    inBatch: ['after', LOAD, LOAD],
    beforeBatchCommit: ['before', LOAD, LOAD, COMMIT],
    afterBatchCommit: ['after', LOAD, COMMIT],
    beforePublish: ['before', ...commit],
    afterPublish: ['after', ...commit],
    cleaningUp: ['after', /DROP TABLE/],
    releasing: ['before', new RegExp(`DELETE FROM \\S*_decant_ledger.*'${spelt('claim')}'`), COMMIT],
  } satisfies Record<string, Moment>;
}

export type MomentName = keyof ReturnType<typeof momentsOf>;
