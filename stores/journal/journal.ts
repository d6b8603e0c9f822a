import { randomUUID } from 'node:crypto';
import { posix } from 'node:path';
import { text } from 'node:stream/consumers';
import { DecantError } from '../../job/errors';
import { isSameOwner, type Owner } from '../../job/owner';
import { NOT_KNOWN } from '../../job/receipts';
import type { Location } from '../location';
import { publishFile } from '../publish-file';
import { asFileSystem, isObjectStore, type Store } from '../store';
import { JOURNALS } from './placement';
import { type FilePublisher, renamePublisher, type StagedMoves } from './publisher';
import {
  type Change,
  type CommitRecord,
  type FileMoves,
  FORMAT_VERSION,
  type JournalRecord,
  RecordLog,
} from './records';
import { UploadPublisher } from './upload-publisher';
import { makeDirectoryFor, WorkFolder } from './work-folder';

/** Work folders and lists of delivered rows carry the number of the claim that made them. */
const LEFTOVER = /^(run|delivered)-(\d+)/;

const NO_CHANGE = { method: 'files' as const, retire: [], files: [], successFile: false, columns: [] };

interface JournalHooks {
  /** The directory whose group and default ACL the published files take. */
  inheritsFrom?: string;
  /** Refuses a target named by a record, if it is out of the worker's bounds. */
  checkTarget?(path: string): Promise<unknown>;
  /** Applies the commits whose `appliedBy` is its `name`, in place of the journal's own moves. */
  applier?: Applier;
}

interface Applier {
  name: string;
  apply(commit: CommitRecord, work: WorkFolder): Promise<void>;
  /** Removes what a claim that ended with no commit has written outside its work folder. */
  sweep?(work: WorkFolder): Promise<void>;
}

/** An applier's word that a commit can never be applied. The journal then goes on as if it had been an abort. */
export class VoidCommit extends DecantError {
  constructor(message: string) {
    super('Refused', message);
  }
}

/**
 * Decides who may change one destination: claim, then commit or abort, then apply.
 *
 * A commit, an abort and a rival's takeover all compete for the number after the claim, and only one can have it.
 */
export class Journal {
  /** Opens the URL that a commit names for its bad rows, if it is within the worker's bounds. */
  openBadRows?: (url: string) => Promise<{ store: Store; location: Location }>;
  readonly #log: RecordLog;
  readonly #publisher: FilePublisher;

  constructor(
    readonly store: Store,
    /** The directory's path, or just a name if commits move no files. */
    readonly target: string,
    readonly folder: string,
    private readonly hooks: JournalHooks = {},
  ) {
    this.#log = new RecordLog(store, folder);
    this.#publisher = publisherFor(store);
  }

  workFolder(claim: number): WorkFolder {
    return new WorkFolder(`${this.folder}/run-${claim}`);
  }

  newDeliveredFile(claim: number): string {
    return `delivered-${claim}-${randomUUID()}`;
  }

  lastCommit(): Promise<CommitRecord | undefined> {
    return this.#log.lastCommit();
  }

  /** The commit that ended a claim, if one did. Fails if the journal no longer says. */
  async commitOf(claim: number): Promise<CommitRecord | undefined> {
    const outcome = await this.#outcome(claim);
    return outcome?.kind === 'commit' && !(await this.#whyVoid(claim, outcome)) ? outcome : undefined;
  }

  /** Whether the newest record is a commit that may not have been carried out in full. */
  async isApplying(): Promise<boolean> {
    const number = await this.#log.newest();
    const record = await this.#log.read(number);
    return record?.kind === 'commit' && this.#publisher.isPending(this.#stagedMoves(number - 1, record));
  }

  /** Gives the claim's number, or else the live run that has the target. */
  async claim(writer: Owner, isAlive: (owner: Owner) => Promise<boolean>): Promise<number | Owner> {
    if (isObjectStore(this.store)) await this.store.checkConditions(this.folder, await this.#hasFiles());
    else await this.store.makeDirectory(this.folder);
    for (;;) {
      const number = await this.#log.newest();
      const newest = await this.#log.read(number);
      if (newest?.kind === 'claim') {
        if (isSameOwner(newest.writer, writer)) return this.#startWork(number);
        if (await isAlive(newest.writer)) return newest.writer;
      }
      const isVoid = newest?.kind === 'commit' && (await this.#apply(number - 1, newest));
      const lastCommit = await this.#log.lastCommitAt(isVoid ? number - 1 : number);
      if (await this.#writeAfter(number, { ...header(writer), kind: 'claim', lastCommit }))
        return this.#startWork(number + 1);
    }
  }

  /** Publishes the change that `decide` gives, unless an earlier attempt has committed one. */
  async commit(writer: Owner, claim: number, decide: () => Promise<Change>): Promise<void> {
    if (!(await this.#outcome(claim))) {
      await this.#propose(writer, claim, decide).catch(async (error: unknown) => {
        // Whoever ended the claim meanwhile has swept away what this attempt was using.
        if (!(await this.#outcome(claim))) throw error;
      });
    }
    const outcome = await this.#outcome(claim);
    if (outcome?.kind === 'commit') {
      const failure = await this.#apply(claim, outcome);
      if (failure) throw failure;
      return;
    }
    // This attempt may have made the folder again after it was swept.
    await this.#discard(claim);
    throw this.#superseded(outcome);
  }

  /** Gives the claim up. Returns true if a commit came first, once that is applied. */
  async abort(writer: Owner, knownClaim?: number): Promise<boolean> {
    const claim = knownClaim ?? (await this.#log.newest());
    const record = await this.#log.read(claim);
    // A claim can be pruned before the commit that ended it.
    const isOwn = record ? record.kind === 'claim' && isSameOwner(record.writer, writer) : knownClaim !== undefined;
    if (!isOwn || (!record && !(await this.#outcome(claim)))) return false;

    if (!(await this.#outcome(claim))) await this.#writeAfter(claim, { ...header(writer), kind: 'abort' });
    const outcome = await this.#outcome(claim);
    if (outcome?.kind === 'commit') return !(await this.#apply(claim, outcome));
    await this.#discard(claim);
    return false;
  }

  async isHeld(claim: number): Promise<boolean> {
    return !(await this.#outcome(claim));
  }

  /** Fails if the claim has ended. */
  async checkHeld(claim: number): Promise<void> {
    const outcome = await this.#outcome(claim);
    if (outcome) throw this.#superseded(outcome);
  }

  async #hasFiles(): Promise<boolean> {
    const entries = posix.isAbsolute(this.target) ? await this.store.list(this.target) : [];
    return entries.some(({ name }) => name !== JOURNALS);
  }

  async #propose(writer: Owner, claim: number, decide: () => Promise<Change>): Promise<void> {
    const commit = { ...NO_CHANGE, folder: `commit-${randomUUID()}`, ...(await decide()) };
    await this.#publisher.prepare(this.#stagedMoves(claim, commit));
    await this.#log.write(claim + 1, { ...header(writer), kind: 'commit', ...commit });
  }

  /** A full disk may have no room even for the record that would allow a sweep, and no run could then ever start. */
  async #writeAfter(number: number, record: JournalRecord): Promise<boolean> {
    try {
      return await this.#log.write(number + 1, record);
    } catch (error) {
      if (!(error instanceof DecantError && error.code === 'DiskFull')) throw error;
      await this.#sweepBefore(number);
      if (!(await this.#outcome(number))) await this.store.remove(this.workFolder(number).staged);
      return this.#log.write(number + 1, record);
    }
  }

  /** The record that ended a claim, if one has. */
  async #outcome(claim: number): Promise<JournalRecord | undefined> {
    const outcome = await this.#log.read(claim + 1);
    if (outcome || (await this.#log.newest()) <= claim + 1) return outcome;
    // Either the record came just now, or so many followed it that it has been pruned.
    const late = await this.#log.read(claim + 1);
    if (late) return late;
    throw new DecantError(
      'OutcomeUnknown',
      `So many runs have written ${this.target} since this one stopped that the journal no longer says whether it ` +
        `published. ${NOT_KNOWN}: check the directory before you append again.`,
    );
  }

  /** Gives the reason, if the commit is void. */
  async #apply(claim: number, commit: CommitRecord): Promise<VoidCommit | undefined> {
    const work = this.workFolder(claim);
    // In this order, since a void commit's folder goes only after the reason is written.
    const isPending = await this.store.stat(work.path);
    const failure = await this.#whyVoid(claim, commit);
    if (failure || !isPending) return failure;
    const { checkTarget, applier } = this.hooks;
    const { appliedBy, target } = commit;
    if (appliedBy === undefined) {
      if (target !== undefined) await checkTarget?.(target);
      await this.#publisher.publish(this.#stagedMoves(claim, commit));
    } else if (applier?.name === appliedBy) {
      await applier.apply(commit, work).catch((error: unknown) => {
        if (!(error instanceof VoidCommit)) throw error;
        return this.store.createExclusive(work.voidFile, Buffer.from(error.message));
      });
    } else {
      const message = `A ${appliedBy} load into ${this.target} is unfinished. Run that job again first.`;
      throw new DecantError('Refused', message);
    }
    if (commit.badRows && !(await this.#whyVoid(claim, commit))) await this.#publishBadRows(commit.badRows, work);
    // The new data is whole. What cannot be deleted now is swept by the next run.
    await this.#publisher.discard(work).catch(() => undefined);
    return this.#whyVoid(claim, commit);
  }

  async #publishBadRows({ staged, url }: NonNullable<CommitRecord['badRows']>, work: WorkFolder): Promise<void> {
    const path = `${work.path}/${staged}`;
    try {
      if (!this.openBadRows) throw new Error('This journal was opened only for reading.');
      const { store, location } = await this.openBadRows(url);
      await publishFile(store, location.path, () => this.store.read(path));
    } catch (error) {
      // Another applier has finished, and removed the folder.
      if (!(await this.store.stat(path))) return;
      if (!(error instanceof DecantError)) throw error;
      const remedy = `A load into ${this.target} is published, but its bad rows are still in ${path}. The next run puts them in ${url} first, or goes on without them if you move that file away.`;
      throw new DecantError(error.code, `${error.message}\n${remedy}`);
    }
  }

  async #whyVoid(claim: number, { appliedBy }: CommitRecord): Promise<VoidCommit | undefined> {
    const path = this.workFolder(claim).voidFile;
    if (appliedBy === undefined || !(await this.store.stat(path))) return undefined;
    return new VoidCommit((await text(this.store.read(path))) || 'The load was abandoned.');
  }

  async #discard(claim: number): Promise<void> {
    const [work, sweep] = [this.workFolder(claim), this.hooks.applier?.sweep];
    // Only a record can say that nothing was committed, and one that has been pruned does not.
    const outcome = sweep && (await this.#log.read(claim + 1));
    // Files that stay behind do no harm, and must not keep later runs from starting.
    if (outcome && outcome.kind !== 'commit') await sweep(work).catch(() => undefined);
    await this.#publisher.discard(work);
  }

  /** Earlier claims only: this attempt may itself be stale, and a later one at work. */
  async #sweepBefore(claim: number): Promise<void> {
    const inUse = (await this.lastCommit())?.cursors?.map(({ delivered }) => delivered?.file);
    for (const { name } of await this.store.list(this.folder)) {
      const [, kind, number] = LEFTOVER.exec(name) ?? [];
      if (!(Number(number) < claim) || inUse?.includes(name)) continue;
      await (kind === 'run' ? this.#discard(Number(number)) : this.store.remove(`${this.folder}/${name}`));
    }
  }

  async #startWork(claim: number): Promise<number> {
    await this.#sweepBefore(claim);
    await this.#log.prune();
    const { inheritsFrom } = this.hooks;
    if (inheritsFrom) await makeDirectoryFor(this.store, this.workFolder(claim).path, inheritsFrom);
    await this.store.makeDirectory(this.workFolder(claim).staged);
    return claim;
  }

  #stagedMoves(claim: number, moves: FileMoves & Pick<Change, 'target'>): StagedMoves {
    return { target: moves.target ?? this.target, work: this.workFolder(claim), moves };
  }

  #superseded(outcome?: JournalRecord): DecantError {
    const cause = outcome?.kind === 'claim' ? `${outcome.writer.workflowId} took it over` : 'its claim has ended';
    return new DecantError('Superseded', `This run may no longer write ${this.target}: ${cause}. Run it again.`);
  }
}

function header(writer: Owner): Pick<JournalRecord, 'version' | 'writer' | 'time'> {
  return { version: FORMAT_VERSION, writer, time: new Date().toISOString() };
}

export function publisherFor(store: Store): FilePublisher {
  return isObjectStore(store) ? new UploadPublisher(store) : renamePublisher(asFileSystem(store));
}
