/** The key, and other small files. Only their owner can read them, and no crash or second writer leaves one half written. */
import { randomBytes } from 'node:crypto';
import { existsSync, linkSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { DecantError, hasCode } from '../../job/errors';
import { EncryptingCodec, KEY_BYTES } from './encrypting-codec';
import type { ScheduleName } from './guard';

/** What the database held before it had a key. It is listed once, so nothing that is added later is trusted. */
export interface Unencrypted {
  digests: string[];
  /** The saved jobs that are still to be encrypted. */
  schedules: ScheduleName[];
}

const keyFile = (dataDir: string): string => join(dataDir, 'key');
const listFile = (dataDir: string): string => join(dataDir, 'unencrypted.json');

/** The key keeps the server's data from other users. It lies beside the database. */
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

export function readJson<T>(file: string): T | undefined {
  return existsSync(file) ? JSON.parse(readFileSync(file, 'utf8')) : undefined;
}

export function replaceFile(file: string, content: string | Buffer): void {
  renameSync(writeDraft(file, content), file);
}

/** Leaves a file that exists as it is. */
export function createFile(file: string, content: string | Buffer): void {
  const draft = writeDraft(file, content);
  try {
    linkSync(draft, file);
  } catch (error) {
    if (!hasCode(error, 'EEXIST')) throw error;
  } finally {
    rmSync(draft);
  }
}

function writeDraft(file: string, content: string | Buffer): string {
  const draft = `${file}.${process.pid}`;
  writeFileSync(draft, content, { flush: true, mode: 0o600 });
  return draft;
}
