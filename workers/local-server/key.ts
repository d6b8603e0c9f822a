/** The key that keeps the local server's data from other users. It lies beside the database. */
import { randomBytes } from 'node:crypto';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { DecantError } from '../../job/errors';
import { EncryptingCodec, KEY_BYTES } from './encrypting-codec';
import type { ScheduleName } from './guard';
import { createFile, readJson, replaceFile } from './state-files';

/** What the database held before it had a key. It is listed once, so nothing that is added later is trusted. */
export interface Unencrypted {
  digests: string[];
  /** The saved jobs that are still to be encrypted. */
  schedules: ScheduleName[];
}

const keyFile = (dataDir: string): string => join(dataDir, 'key');
const listFile = (dataDir: string): string => join(dataDir, 'unencrypted.json');

export function createKey(dataDir: string): void {
  createFile(keyFile(dataDir), randomBytes(KEY_BYTES));
}

/** Undefined for a database that has never had a key. */
export function readUnencrypted(dataDir: string): Unencrypted | undefined {
  return readJson(listFile(dataDir));
}

export function writeUnencrypted(dataDir: string, unencrypted: Unencrypted): void {
  replaceFile(listFile(dataDir), JSON.stringify(unencrypted));
}

export function readCodec(dataDir: string): EncryptingCodec {
  const key = existsSync(keyFile(dataDir)) ? readFileSync(keyFile(dataDir)) : undefined;
  if (key?.length === KEY_BYTES) return new EncryptingCodec(key, readUnencrypted(dataDir)?.digests ?? []);
  throw new DecantError(
    'Refused',
    `The local Temporal server's key, ${keyFile(dataDir)}, is missing or damaged. Restore it. ` +
      `To start again with no saved jobs, run \`decant server stop\` and move ${dataDir} away.`,
  );
}
