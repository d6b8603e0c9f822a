import { readFileSync } from 'node:fs';
import { messageOf } from '../../job/errors';
import { usageError } from '../usage-error';

/** `subject` names the file in messages, as in "the options file x". */
export function readLines(path: string, subject: string): string[] {
  let bytes: Buffer;
  try {
    bytes = readFileSync(path);
  } catch (error) {
    throw usageError(`Cannot read ${subject} (${messageOf(error)}). Check the path.`);
  }
  return decodeText(bytes, subject).split(/\r\n?|\n/);
}

/** UTF-8, or the UTF-16 that Windows saves, less any byte-order mark. */
export function decodeText(bytes: Buffer, subject: string): string {
  const encoding = { fffe: 'utf-16le', feff: 'utf-16be' }[bytes.toString('hex', 0, 2)] ?? 'utf-8';
  try {
    return new TextDecoder(encoding, { fatal: true }).decode(bytes);
  } catch {
    throw usageError(`Cannot read ${subject}, which is not UTF-8 text. Save it as UTF-8.`);
  }
}
