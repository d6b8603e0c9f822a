import { DecantError } from '../../job/errors';
import { readJsonFile, toJsonFile } from '../json-file';
import type { Store } from '../store';
import { type CommitRecord, type JournalRecord, recordSchema } from './records';

const KEPT_RECORDS = 40;
const RECORD_NAME = /^(\d{10})\.json$/;

/** Numbered records in one folder. Each number is won once, by whoever writes it first. */
export class RecordLog {
  constructor(
    private readonly store: Store,
    private readonly folder: string,
  ) {}

  /** Zero before the first record. */
  async newest(): Promise<number> {
    return Math.max(0, ...(await this.#numbers()));
  }

  async read(number: number): Promise<JournalRecord | undefined> {
    const path = this.#path(number);
    if (!(await this.store.stat(path))) return undefined;
    return readJsonFile(this.store, path, recordSchema, this.#remedy());
  }

  /** False if somebody else had the number. */
  async write(number: number, record: JournalRecord): Promise<boolean> {
    if (!(await this.store.createExclusive(this.#path(number), toJsonFile(record)))) return false;
    // A writer that slept for long can find its number free again, but only in the stretch that gets pruned.
    if (!isPruned(number, await this.newest())) return true;
    await this.store.remove(this.#path(number));
    return false;
  }

  /** The number of the newest commit, as of record `number`. */
  async lastCommitAt(number: number): Promise<number | undefined> {
    const record = await this.read(number);
    if (record?.kind === 'abort') return this.lastCommitAt(number - 1);
    return record?.kind === 'commit' ? number : record?.lastCommit;
  }

  async lastCommit(): Promise<CommitRecord | undefined> {
    const number = await this.lastCommitAt(await this.newest());
    if (number === undefined) return undefined;
    const record = await this.read(number);
    if (record?.kind === 'commit') return record;
    throw new DecantError('DamagedJournal', `${this.#path(number)} is missing. ${this.#remedy()}`);
  }

  async prune(): Promise<void> {
    const numbers = await this.#numbers();
    const newest = Math.max(0, ...numbers);
    const kept = await this.lastCommitAt(newest);
    for (const number of numbers)
      if (isPruned(number, newest) && number !== kept) await this.store.remove(this.#path(number));
  }

  async #numbers(): Promise<number[]> {
    const entries = await this.store.list(this.folder);
    return entries.flatMap(({ name }) => RECORD_NAME.exec(name)?.[1] ?? []).map(Number);
  }

  #remedy(): string {
    return `Restore it. Or check the target by hand and delete ${this.folder}, which also forgets any cursor.`;
  }

  #path(number: number): string {
    return `${this.folder}/${String(number).padStart(10, '0')}.json`;
  }
}

function isPruned(number: number, newest: number): boolean {
  return number <= newest - KEPT_RECORDS;
}
