import { Readable } from 'node:stream';
import type { Connection, FieldPacket, ResultSetHeader } from 'mysql2';
import { unless } from '../../job/errors';
import { addressOf } from '../jdbc-url';
import { translateError } from './errors';
import { connectToFirst, connectToWriter } from './hosts';
import type { MySqlLogin } from './jdbc-url';
import { withProcessList } from './process-list';
import { ServerThread } from './server-thread';
import { namesOf } from './session';
import { socketOf } from './wire/driver-internals';

/** A result starts with its fields. A statement that returns none, and a procedure after its last, gives a count. */
export type Reply = { fields: FieldPacket[] } | { values: (Buffer | null)[] } | { affectedRows: number };

/**
 * Runs any one statement of a user's, streams its replies, and commits. Unlike a `Session`, it leaves the server's
 * settings as they are. An abort stops the statement on the server, which rolls it back.
 */
export async function* runStatement(database: MySqlLogin, sql: string, signal: AbortSignal): AsyncGenerator<Reply> {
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
    yield* replies(connection, sql, signal);
    unfinished = undefined;
    signal.throwIfAborted();
    // Once sent, a commit is awaited: only its reply tells the outcome.
    await replies(connection, 'COMMIT').toArray();
    await connection.promise().end();
  } catch (error) {
    signal.throwIfAborted();
    throw translateError(error, addressOf(login));
  } finally {
    socketOf(connection).destroy();
    await unfinished?.kill();
  }
}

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
