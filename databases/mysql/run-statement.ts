import { isUtf8 } from 'node:buffer';
import { Readable } from 'node:stream';
import type { Connection, FieldPacket, ResultSetHeader } from 'mysql2';
import { unless } from '../../job/errors';
import type { Driver, Heading } from '../database';
import { addressOf } from '../shared/jdbc-url';
import { translateError } from './errors';
import { connectToFirst, connectToWriter } from './hosts';
import type { MySqlLogin } from './jdbc-url';
import { ServerThread, withProcessList } from './server-thread';
import { namesOf } from './session';
import { socketOf } from './wire/driver-internals';
import { BINARY_CHARSET, FieldType } from './wire/protocol';

/** A result starts with its fields. A statement that returns none, and a procedure after its last, gives a count. */
type Reply = { fields: FieldPacket[] } | { values: (Buffer | null)[] } | { affectedRows: number };

/** The server gives a text column's length in bytes of utf8mb4. */
const BYTES_PER_CHARACTER = 4;

export const runMySqlStatement: Driver<MySqlLogin>['runStatement'] = async (database, sql, signal, receive, onSend) => {
  // The statement may write.
  const isChoice = database.otherHosts || database.isSrv;
  const writer = isChoice ? await unless('Unavailable', connectToWriter(database, signal)) : undefined;
  const { connection, login } = writer ?? (await connectToFirst(database, signal));
  const ask = (text: string): Promise<Reply[]> => replies(connection, text, signal).toArray();
  let unfinished: ServerThread | undefined;
  try {
    if (login.sessionVariables) await ask(`SET ${login.sessionVariables}`);
    // A reader such as `less` may hold the rows up.
    await ask(`SET ${namesOf(login)}, autocommit = 0, net_write_timeout = 3600`);
    const rowsOf = (all: Reply[]): unknown[][] => all.flatMap((reply) => ('values' in reply ? [reply.values] : []));
    const firstRow = async (text: string): Promise<unknown[]> =>
      rowsOf(await withProcessList(text, ask, rowsOf))[0] ?? [];
    unfinished = await ServerThread.identify(login, firstRow);
    let fields: FieldPacket[] = [];
    let affectedRows = 0;
    onSend?.();
    for await (const reply of replies(connection, sql, signal) as AsyncIterable<Reply>) {
      if ('fields' in reply) {
        ({ fields } = reply);
        await receive({ headings: fields.map(toHeading) });
      } else if ('values' in reply) {
        await receive({ cells: reply.values.map((value, i) => value && toCell(value, fields[i] as FieldPacket)) });
      } else ({ affectedRows } = reply);
    }
    unfinished = undefined;
    signal.throwIfAborted();
    // Once sent, a commit is awaited: only its reply tells the outcome.
    await replies(connection, 'COMMIT').toArray();
    await connection.promise().end();
    return affectedRows;
  } catch (error) {
    signal.throwIfAborted();
    throw translateError(error, addressOf(login));
  } finally {
    socketOf(connection).destroy();
    await unfinished?.kill();
  }
};

function replies(connection: Connection, sql: string, signal?: AbortSignal): Readable {
  const stream = new Readable({ objectMode: true, signal, read: () => connection.resume() });
  const fail = (error: Error): void => void stream.destroy(error);
  connection.once('error', fail);
  connection
    .query({ sql, rowsAsArray: true })
    .on('fields', (fields) => fields && stream.push({ fields }))
    .on('result', (result: Buffer[] | ResultSetHeader) => {
      // A count ends the statement, and the driver never sends one that follows on a paused connection.
      if (!Array.isArray(result)) stream.push({ affectedRows: result.affectedRows });
      else if (!stream.push({ values: result })) connection.pause();
    })
    .on('error', fail)
    .on('end', () => {
      connection.off('error', fail);
      stream.push(null);
    });
  return stream;
}

function toHeading({ name, columnLength = 0, characterSet }: FieldPacket): Heading {
  return { name, width: Math.floor(columnLength / (characterSet === BINARY_CHARSET ? 1 : BYTES_PER_CHARACTER)) };
}

function toCell(value: Buffer, { columnType }: FieldPacket): string {
  if (columnType === FieldType.bit) return BigInt(`0x0${value.toString('hex')}`).toString();
  if (columnType === FieldType.dateTime || columnType === FieldType.timestamp) {
    // As Java prints it: with the fewest digits of a second, and at least one.
    const [seconds, fraction = ''] = value.toString().split('.');
    return `${seconds}.${fraction.replace(/0+$/, '') || '0'}`;
  }
  return isUtf8(value) ? value.toString() : `0x${value.toString('hex')}`;
}
