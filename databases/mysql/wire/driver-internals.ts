// Every use of a private part of mysql2 is here. That is why its version is pinned.
import type { Socket } from 'node:net';
import mysql2, { type Connection, type FieldPacket, type PrepareStatementInfo } from 'mysql2';
import { createSocket } from '../../shared/watched-session';

// The driver decodes a column's name by the column's own character set, and drops the connection at one that it lacks.
const LACKED = [undefined, 'dec8', 'eucjpms', 'geostd8', 'keybcs2', 'swe7'];
const encodings = (mysql2 as unknown as { CharsetToEncoding: (string | undefined)[] }).CharsetToEncoding;
for (const [id, name] of encodings.entries()) if (LACKED.includes(name)) encodings[id] = 'utf8';

export interface Prepared {
  id: number;
  columns: FieldPacket[];
  parameterCount: number;
}

export function openSocket(host: string, port: number): Socket {
  const socket = createSocket().setNoDelay().setKeepAlive(true, 30_000).connect(port, host);
  // The driver gives TLS no name for an IP address, and Node would then check the certificate against "localhost".
  return Object.assign(socket, { _host: host });
}

const BULK_OPERATIONS = 4;
const bulkTakers = new WeakSet<Connection>();

/** Has a login that is yet to begin ask for COM_STMT_BULK_EXECUTE, if the server offers it. */
export function askForBulk(connection: Connection): void {
  type Login = { handshake: { mariadbExtendedCapabilityFlags: number } };
  const login = (connection as unknown as { _command: Login })._command;
  let flags = 0;
  // The driver sets this once it has seen MariaDB's greeting. To other servers, the same bytes must be zero.
  Object.defineProperty(login, 'mariadbExtendedClientFlags', {
    get: () => flags,
    set(own: number) {
      flags = own | (login.handshake.mariadbExtendedCapabilityFlags & BULK_OPERATIONS);
      if (flags & BULK_OPERATIONS) bulkTakers.add(connection);
    },
  });
}

export function takesBulk(connection: Connection): boolean {
  return bulkTakers.has(connection);
}

/** The TLS socket, where there is one. */
export function socketOf(connection: Connection): Socket {
  return (connection as unknown as { stream: Socket }).stream;
}

export function detailsOf(statement: PrepareStatementInfo): Prepared {
  const { id, columns, parameterCount } = statement as unknown as Prepared;
  return { id, columns, parameterCount };
}

/** Lends an idle connection's incoming bytes to `receive` in place of the driver. Returns the way to hand it back. */
export function divertBytes(connection: Connection, receive: (chunk: Buffer) => void): () => void {
  const driver = connection as unknown as { packetParser: { execute(chunk: Buffer): void } };
  const parser = driver.packetParser;
  driver.packetParser = { execute: receive };
  return () => {
    driver.packetParser = parser;
  };
}
