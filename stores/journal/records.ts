import { z } from 'zod';
import { cursorSchema } from '../../job/cursor';
import { DecantError } from '../../job/errors';
import { formatSchema } from '../../job/format';
import { readJsonFile, toJsonFile } from '../json-file';
import type { Store } from '../store';

const KEPT_RECORDS = 40;
const RECORD_NAME = /^(\d{10})\.json$/;

/** One step of a path, so that no record can name anything outside its own journal and target. */
export const nameSchema = z.string().regex(/^(?!\.\.?$)[^/]+$/);

/** How staged files reach one directory. */
export const fileMovesSchema = z.object({
  /** Inside the claim's folder. Each attempt to commit makes its own, so none can be made twice. */
  folder: nameSchema,
  /** A new directory by one rename, the same after moving the old one out, or file by file. */
  method: z.enum(['create', 'swap', 'files']),
  /** What the `files` method moves out of the target first. */
  retire: z.array(nameSchema),
  files: z.array(
    z.object({
      staged: nameSchema,
      name: nameSchema,
      bytes: z.number(),
      /** These two are unknown for a file that another program wrote. */
      rows: z.number().optional(),
      crc32: z.number().optional(),
      /** If it has just the rows of the file whose name it takes, in wider types: that file's size. */
      bytesBefore: z.number().optional(),
    }),
  ),
  successFile: z.boolean(),
});

export type FileMoves = z.output<typeof fileMovesSchema>;

/** Records outlive releases. Add only optional fields, or raise this and read both forms. */
export const FORMAT_VERSION = 1;

export const recordedColumnsSchema = z.array(z.looseObject({ name: z.string(), kind: z.string() }));

const common = {
  version: z.literal(FORMAT_VERSION),
  /** A retry cannot otherwise tell its own record from a rival's. */
  writer: z.object({ namespace: z.string(), workflowId: z.string(), runId: z.string() }),
  time: z.iso.datetime(),
};

/** A destination that applies its own commits adds a field of its own, which is kept as it is. */
const commitSchema = z.object({
  ...common,
  kind: z.literal('commit'),
  ...fileMovesSchema.shape,
  columns: recordedColumnsSchema,
  /** With the columns, all that a reader of text files needs to know. */
  format: formatSchema.optional(),
  /** In which TIMESTAMP values are written, unless that is the server's. */
  timeZone: z.string().optional(),
  /** The id of the key of each masked column, by its name in lower case. */
  masks: z.record(z.string(), z.string()).optional(),
  /** Of every incremental load into this target, the writer's last. Data and cursor thus move together. */
  cursors: z.array(cursorSchema).optional(),
  /** The one source of all the target's rows, or empty if it has several. Files beyond `size` are another program's. */
  origin: z
    .object({
      source: z.string().optional(),
      name: z.string().optional(),
      size: z.object({ files: z.number(), bytes: z.number() }).optional(),
    })
    .optional(),
  /** For a job whose directory changes from run to run, and whose journal does not. */
  target: z.string().startsWith('/').optional(),
  /** The file of the rows that were set aside: its name in the claim's folder, and where it is published. */
  badRows: z.object({ staged: nameSchema, url: z.string() }).optional(),
  /** Names the service, if the moves above are not all that there is to do. */
  appliedBy: z.string().optional(),
});

const recordSchema = z.discriminatedUnion('kind', [
  // The number of the newest commit is handed from claim to claim, so that it is found at once and never pruned.
  z.object({ ...common, kind: z.literal('claim'), lastCommit: z.number().optional() }),
  z.object({ ...common, kind: z.literal('abort') }),
  // The first records for a Hive table have its field, and no `appliedBy`.
  commitSchema.loose().overwrite((commit) => ('hive' in commit ? { appliedBy: 'Hive', ...commit } : commit)),
]);

export type CommitRecord = z.output<typeof commitSchema>;
export type JournalRecord = Exclude<z.output<typeof recordSchema>, { kind: 'commit' }> | CommitRecord;
/** What a commit does to its target. */
export type Change = Partial<Omit<CommitRecord, keyof typeof common | 'kind' | 'folder'>>;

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
    // A writer that stalled for long can find its number free because the record that had it was pruned.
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
