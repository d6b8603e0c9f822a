// Every use of a private part of mysql2 is here. That is why its version is pinned.
import { connect, type Socket } from 'node:net';
import type { Connection, FieldPacket, PrepareStatementInfo } from 'mysql2';

export interface Prepared {
  id: number;
  columns: FieldPacket[];
  parameterCount: number;
}

/** All of a thread's sockets read into this. Node's own way, a new buffer for each read, keeps the collector busy. */
const inbox = Buffer.allocUnsafeSlow(256 * 1024);
const diverted = new WeakSet<Socket>();

export function openSocket(host: string, port: number): Socket {
  function callback(length: number): boolean {
    const chunk = inbox.subarray(0, length);
    // The driver keeps what it is given.
    socket.emit('data', diverted.has(socket) ? chunk : Buffer.from(chunk));
    return true;
  }
  const onread = { buffer: inbox, callback };
  const socket = connect({ host, port, noDelay: true, keepAlive: true, keepAliveInitialDelay: 30_000, onread });
  // The driver gives TLS no name for an IP address, and Node would then check the certificate against "localhost".
  return Object.assign(socket, { _host: host });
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
  diverted.add(socketOf(connection));
  return () => {
    diverted.delete(socketOf(connection));
    driver.packetParser = parser;
  };
}
