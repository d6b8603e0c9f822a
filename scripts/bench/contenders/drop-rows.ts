// Receives a query's rows by MySQL's binary protocol, and drops them. The arguments are host, port, database and query.
// It loads no library and reads into one buffer, so that its time is the server's and the kernel's.
import { connect } from 'node:net';

const [host, port, database, query] = process.argv.slice(2);
const HEADER = 4;
const [EOF, ERROR] = [0xfe, 0xff];
const [QUIT, PREPARE, EXECUTE] = [0x01, 0x16, 0x17];
/** CONNECT_WITH_DB, PROTOCOL_41 and SECURE_CONNECTION. */
const CAPABILITIES = 0x8208;
const UTF8MB4 = 45;

/** Holds the largest packet, and what a read brings after it. */
const buffer = Buffer.allocUnsafe(32 * 2 ** 20);
const view = new DataView(buffer.buffer, buffer.byteOffset);
let filled = 0;
const socket = connect({
  host,
  port: Number(port),
  noDelay: true,
  onread: { buffer: () => buffer.subarray(filled), callback: receive },
});

function send(sequence: number, ...parts: Buffer[]): void {
  const packet = Buffer.concat([Buffer.alloc(HEADER, sequence), ...parts]);
  packet.writeUIntLE(packet.length - HEADER, 0, 3);
  socket.write(packet);
}

let statementId: Buffer;
let [packets, ends, keyOffset] = [0, 0, 0];
const totals = { rows: 0, bytes: 0, keys: 0 };

/** An EOF packet ends the prepared statement's columns, then the result's columns, and then the rows. */
function takeOther(at: number, length: number): void {
  if (buffer[at] === ERROR) throw new Error(buffer.toString('utf8', at + 3, at + length));
  packets++;
  if (packets === 1) {
    const login = Buffer.alloc(32);
    login.writeUInt32LE(CAPABILITIES);
    login[8] = UTF8MB4;
    send(1, login, Buffer.from(`root\0\0${database}\0`));
  } else if (packets === 2) {
    send(0, Buffer.of(PREPARE), Buffer.from(query as string));
  } else if (packets === 3) {
    statementId = Buffer.from(buffer.subarray(at + 1, at + 5));
    // A row has a byte and a bitmap of its NULLs before the first column, which is the key.
    keyOffset = 1 + Math.ceil((buffer.readUInt16LE(at + 5) + 2) / 8);
  } else if (buffer[at] === EOF) {
    ends++;
    if (ends === 1) send(0, Buffer.of(EXECUTE), statementId, Buffer.of(0, 1, 0, 0, 0));
    if (ends === 3) {
      console.log(JSON.stringify(Object.values(totals)));
      send(0, Buffer.of(QUIT));
    }
  }
}

function receive(count: number): boolean {
  filled += count;
  let at = 0;
  while (at + HEADER <= filled) {
    const length = view.getUint32(at, true) & 0xffffff;
    if (at + HEADER + length > filled) break;
    at += HEADER;
    if (ends === 2 && buffer[at] === 0) {
      totals.rows++;
      totals.bytes += length;
      totals.keys += view.getUint32(at + keyOffset, true);
    } else {
      takeOther(at, length);
    }
    at += length;
  }
  buffer.copyWithin(0, at, filled);
  filled -= at;
  return true;
}
