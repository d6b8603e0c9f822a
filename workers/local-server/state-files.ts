/** Small files that only their owner can read, and that neither a crash nor a second writer leaves half written. */
import { existsSync, linkSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { hasCode } from '../../job/errors';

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
