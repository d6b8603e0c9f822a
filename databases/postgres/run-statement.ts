import { DecantError } from '../../job/errors';
import type { Driver, Heading, ResultPart } from '../database';
import { abortUntilCommit } from '../shared/user-statement';
import { PostgresError } from './errors';
import type { PostgresLogin } from './jdbc-url';
import { type PostgresSession, withPostgresSession } from './session';

const ANY_WIDTH = Number.POSITIVE_INFINITY;
const fractionWidth = (digits: number): number => (digits < 0 ? 7 : digits === 0 ? 0 : Math.max(digits, 2) + 1);
const textWidth = (modifier: number): number => (modifier < 0 ? ANY_WIDTH : modifier - 4);
/** A sign, the digits, and a point if there is a scale. */
const numericWidth = (modifier: number): number =>
  modifier < 0 ? ANY_WIDTH : 1 + ((modifier - 4) >> 16) + Math.sign((modifier - 4) & 0xffff);

/** The JDBC driver's display sizes, by the OIDs of a type and of its array. Other types are wider than 20. */
const WIDTHS: [oids: number[], width: (modifier: number) => number][] = [
  [[16, 1000, 18, 1002], () => 1], // boolean, "char"
  [[21, 1005], () => 6], // smallint
  [[23, 1007], () => 11], // integer
  [[26, 1028], () => 10], // oid
  [[700, 1021], () => 15], // real
  [[1700, 1231], numericWidth],
  [[1042, 1014, 1043, 1015], textWidth], // char, varchar
  [[1082, 1182], () => 13], // date
  [[1083, 1183], (digits) => 8 + fractionWidth(digits)], // time
  [[1266, 1270], (digits) => 14 + fractionWidth(digits)], // timetz
  [[1560, 1561], (bits) => bits], // bit
  [[1562, 1563], (bits) => (bits < 0 ? ANY_WIDTH : bits)], // varbit
];

/** As in Sqoop, `sql` may be several statements. They share one transaction, and the count is that of the first. */
export const runPostgresStatement: Driver<PostgresLogin>['runStatement'] = (login, sql, given, receive, onSend) => {
  const { signal, commit } = abortUntilCommit(given);
  // The statement may write, and may as well be a query for a standby.
  const wanted = login.wanted ?? (login.otherHosts && { role: 'primary', insists: false });

  return withPostgresSession({ ...login, wanted }, {}, signal, async (session) => {
    refuseLostSettings(session, sql);
    await session.beginForUser();
    const reply = new ReplyReader();
    onSend?.();
    const read = session.queryRaw(sql, (chunk) => reply.add(chunk));
    for (let hasMore = true; hasMore; ) {
      hasMore = await read(() => reply.parts.length > 0);
      for (const part of reply.parts.splice(0)) await receive(part);
    }
    const isRefusal = (error: unknown): boolean => error instanceof PostgresError && !error.mayBeFailover;
    await commit(() => session.commit(), isRefusal);
    return reply.changedRows ?? 0;
  });
};

/** The URL's settings last for one transaction. A statement after it could reach a table of another schema. */
function refuseLostSettings({ login, dialect }: PostgresSession, sql: string): void {
  if (login.currentSchema === undefined && login.settings.length === 0) return;
  const words = dialect.tokenise(sql).map(({ text }) => (/^(\w+|;)$/.test(text) ? text : '_'));
  if (/(^|; )(commit|end|abort|rollback(?! (\w+ )?to ))\b[^;]*;.*\w/i.test(words.join(' '))) {
    const message = "The URL's currentSchema and options would not outlast a COMMIT or ROLLBACK in the SQL.";
    throw new DecantError('BadSql', `${message} Run what follows it by itself.`);
  }
}

/** Reads the messages that answer a simple query. Each is a letter, a length that counts itself, and a body. */
class ReplyReader {
  readonly parts: ResultPart[] = [];
  changedRows?: number;
  #unread: Buffer[] = [];
  /** How many more bytes the first unread message needs, at least. */
  #missing = 0;

  /** Says whether the reply has ended. The chunk is only lent. */
  add(chunk: Buffer): boolean {
    this.#unread.push(Buffer.from(chunk));
    this.#missing -= chunk.length;
    if (this.#missing > 0) return false;
    let bytes = Buffer.concat(this.#unread);
    for (;;) {
      const size = bytes.length < 5 ? 5 : 1 + bytes.readInt32BE(1);
      if (size > bytes.length) {
        [this.#unread, this.#missing] = [[bytes], size - bytes.length];
        return false;
      }
      const type = bytes.toString('latin1', 0, 1);
      if (type === 'Z') return true;
      this.#read(type, bytes.subarray(5, size));
      bytes = bytes.subarray(size);
    }
  }

  #read(type: string, body: Buffer): void {
    if (type === 'T') this.parts.push({ headings: readHeadings(body) });
    else if (type === 'D') this.parts.push({ cells: readCells(body) });
    else if (type === 'C') this.changedRows ??= Number(/ (\d+)\0$/.exec(body.toString())?.[1] ?? 0);
    else if (type === 'E') throw readError(body);
    else if (type === 'G' || type === 'H') {
      throw new DecantError('BadSql', 'eval cannot COPY from STDIN or to STDOUT. Use decant export or decant import.');
    }
  }
}

function readHeadings(body: Buffer): Heading[] {
  let at = 2;
  return Array.from({ length: body.readInt16BE(0) }, () => {
    const nameEnd = body.indexOf(0, at);
    const name = body.toString('utf8', at, nameEnd);
    // After the name's NUL come the table (4 bytes), column (2), type (4), size (2), modifier (4) and format (2).
    const [type, modifier] = [body.readUInt32BE(nameEnd + 7), body.readInt32BE(nameEnd + 13)];
    at = nameEnd + 19;
    return { name, width: WIDTHS.find(([oids]) => oids.includes(type))?.[1](modifier) ?? ANY_WIDTH };
  });
}

function readCells(body: Buffer): (string | null)[] {
  let at = 2;
  return Array.from({ length: body.readInt16BE(0) }, () => {
    const length = body.readInt32BE(at);
    at += 4 + Math.max(length, 0);
    return length < 0 ? null : body.toString('utf8', at - length, at);
  });
}

function readError(body: Buffer): PostgresError {
  const fields = body.toString().split('\0');
  const field = (letter: string): string | undefined => fields.find((each) => each.startsWith(letter))?.slice(1);
  return new PostgresError({ code: field('C') ?? '', message: field('M') ?? '', hint: field('H') });
}
