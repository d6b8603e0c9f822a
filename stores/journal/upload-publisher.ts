import { randomUUID } from 'node:crypto';
import { z } from 'zod';
import { unless } from '../../job/errors';
import { mapConcurrent } from '../../job/map-concurrent';
import { readJsonFile, toJsonFile } from '../json-file';
import type { ObjectStore } from '../store';
import { checkSwap, type FilePublisher, type StagedMoves, stagedFileLost, targetChanged } from './publisher';
import type { FileMoves } from './records';
import { SUCCESS_FILE, type WorkFolder } from './work-folder';

const FIRST_PLAN = '-1.json';
const REMEDY = 'Check the target by hand, delete this folder, and run again.';

/**
 * Publishes with no rename, by the one thing that an object store does only once: finishing an upload.
 *
 * A delete can be tied to nothing but an object's content, which a later run may write again. So an old object is first
 * replaced by a tombstone that names the commit, and only that is deleted.
 *
 * Plans are numbered like records, and each number is won once. A plan is followed by that of the next stage, or by
 * another of its own if the bucket has aborted its uploads. They count only while the first one exists.
 */
export class UploadPublisher implements FilePublisher {
  constructor(private readonly store: ObjectStore) {}

  async prepare(staged: StagedMoves): Promise<void> {
    const { steps } = await this.#writePlan(staged, 1, 'files');
    // The claim has checked this too, unless the target was empty then.
    if (steps.some(({ action }) => action === 'remove')) await this.store.checkConditions(staged.work.path, true);
  }

  async isPending(staged: StagedMoves): Promise<boolean> {
    return this.#hasPlan(staged, 1);
  }

  async publish(staged: StagedMoves): Promise<void> {
    try {
      for (let number = 1; ; number++) {
        if (await this.#hasPlan(staged, number + 1)) continue;
        const plan = await this.#read(planPath(staged, number));
        // In this order, since a stale attempt can write a later plan once the folder has gone.
        if (!plan || plan.stage === 'done' || !(await this.isPending(staged))) return;
        const isCarriedOut = await this.#carryOut(staged, plan);
        if (!isCarriedOut) await this.#abort([plan]);
        if ((await this.#hasPlan(staged, number + 1)) || !(await this.isPending(staged))) continue;
        const next = plan.stage === 'files' && staged.moves.successFile ? 'success' : 'done';
        await this.#writePlan(staged, number + 1, isCarriedOut ? next : plan.stage);
      }
    } catch (error) {
      // Whoever finished meanwhile has swept away what this attempt was using.
      if (await this.isPending(staged)) throw error;
    }
  }

  async discard(work: WorkFolder): Promise<void> {
    const paths = (await this.store.list(work.uploads)).map(({ name }) => `${work.uploads}/${name}`);
    const plans = await mapConcurrent(paths, (path) => this.#read(path));
    await this.#abort(plans.filter((plan) => plan !== undefined));
    for (const path of paths) if (path.endsWith(FIRST_PLAN)) await this.store.removeObject(path);
    await this.store.remove(work.path);
  }

  async #writePlan(staged: StagedMoves, number: number, stage: Stage): Promise<UploadPlan> {
    const plan = await planStage(this.store, staged, stage);
    await this.store.createExclusive(planPath(staged, number), toJsonFile(plan));
    return plan;
  }

  /** False if an upload has been lost. */
  async #carryOut(staged: StagedMoves, { steps, markers }: UploadPlan): Promise<boolean> {
    const turnOf = ({ name, action }: UploadStep): number => (name === SUCCESS_FILE ? 0 : action === 'remove' ? 2 : 1);
    for (const turn of [0, 1, 2]) {
      const due = steps.filter((step) => turnOf(step) === turn);
      if ((await mapConcurrent(due, (step) => this.#take(staged, step))).includes(false)) return false;
    }
    await mapConcurrent(markers, (name) => this.store.removeObject(`${staged.target}/${name}`));
    return true;
  }

  /** Whether the step has had its effect, now or earlier. */
  async #take({ target, moves }: StagedMoves, step: UploadStep): Promise<boolean> {
    const path = `${target}/${step.name}`;
    const outcome = await this.store.finishUpload({ path, id: step.id }, step.parts, step.action !== 'add');
    if (outcome === 'finished' && step.action !== 'remove') return true;

    const found = await this.store.readMark(path);
    const isOwn = found?.mark === uploadMark(moves, step);
    if (step.action === 'remove') {
      if (found && isOwn) await this.store.removeObject(path, found.version);
      return !found || isOwn;
    }
    if (outcome === 'taken' && !isOwn) throw targetChanged(target, `Move ${path} away`);
    return isOwn;
  }

  async #abort(plans: UploadPlan[]): Promise<void> {
    const paths = new Map(plans.flatMap(({ target, steps }) => steps.map(({ id, name }) => [id, `${target}/${name}`])));
    await mapConcurrent([...paths], ([id, path]) => this.store.abortUpload({ path, id }));
  }

  async #hasPlan(staged: StagedMoves, number: number): Promise<boolean> {
    return (await this.store.readMark(planPath(staged, number))) !== undefined;
  }

  #read(path: string): Promise<UploadPlan | undefined> {
    return unless('NotFound', readJsonFile(this.store, path, uploadPlanSchema, REMEDY));
  }
}

function planPath({ work, moves }: StagedMoves, number: number): string {
  return `${work.uploads}/${moves.folder}-${number}.json`;
}

const stepSchema = z.object({
  /** Below the target. */
  name: z.string(),
  action: z.enum(['add', 'replace', 'remove']),
  /** An unfinished upload to that name. To remove an object, it holds a tombstone. */
  id: z.string(),
  parts: z.array(z.string()),
});

/** One stage of a commit's moves, as uploads. */
const uploadPlanSchema = z.object({
  /** `_SUCCESS` has a stage of its own, since on AWS an upload may lose to a delete that came after its start. */
  stage: z.enum(['files', 'success', 'done']),
  target: z.string(),
  steps: z.array(stepSchema),
  /** The markers of the subdirectories that go. */
  markers: z.array(z.string()),
});

type UploadStep = z.output<typeof stepSchema>;
type UploadPlan = z.output<typeof uploadPlanSchema>;
type Stage = UploadPlan['stage'];

interface Intent extends Pick<UploadStep, 'name' | 'action'> {
  content: Buffer | { path: string; bytes: number };
}

/** What tells a step's object from any other of the same name. */
function uploadMark({ folder }: FileMoves, { action }: Pick<UploadStep, 'action'>): string {
  return action === 'remove' ? `${folder}-tombstone` : folder;
}

/** Puts each object of a stage into an upload to its final name, where nobody sees it yet. */
async function planStage(store: ObjectStore, staged: StagedMoves, stage: Stage): Promise<UploadPlan> {
  const { target, work, moves } = staged;
  const { intents, markers } = await listIntents(store, staged, stage);
  if (intents.length === 0) return { stage, target, steps: [], markers };

  const started = await mapConcurrent(intents, async ({ name, action }): Promise<UploadStep> => {
    const { id } = await store.startUpload(`${target}/${name}`, uploadMark(moves, { action }));
    return { name, action, id, parts: [] };
  });
  // Noted while they are empty, so that a crash leaves no bytes that a sweep cannot find.
  const note = `${work.uploads}/started-${randomUUID()}.json`;
  await store.createExclusive(note, toJsonFile({ stage, target, steps: started, markers }));

  const steps = await mapConcurrent(started, async (step, _, index): Promise<UploadStep> => {
    const { content } = intents[index] as Intent;
    try {
      return { ...step, parts: await store.fillUpload({ path: `${target}/${step.name}`, id: step.id }, content) };
    } catch (error) {
      if (Buffer.isBuffer(content) || (await store.stat(content.path))) throw error;
      throw stagedFileLost(content.path, staged);
    }
  });
  return { stage, target, steps, markers };
}

async function listIntents(
  store: ObjectStore,
  { target, work, moves: { folder, method, retire, files } }: StagedMoves,
  stage: Stage,
): Promise<{ intents: Intent[]; markers: string[] }> {
  if (stage !== 'files') {
    const success: Intent = { name: SUCCESS_FILE, action: 'replace', content: Buffer.alloc(0) };
    return { intents: stage === 'success' ? [success] : [], markers: [] };
  }
  if (method === 'swap') await checkSwap(store, target);
  const retired = new Set(retire);
  const isRetired = (name: string): boolean => method === 'swap' || retired.has(name.split('/')[0] as string);
  const present = method === 'swap' || retired.size > 0 ? await store.listAll(target) : [];
  const arriving = new Set(files.map(({ name }) => name));
  const leaving = present.map(({ name }) => name).filter((name) => isRetired(name) && !arriving.has(name));

  const tombstone = Buffer.from(`Decant is removing this file (${folder}).\n`);
  const intents = [
    ...leaving
      .filter((name) => !name.endsWith('/'))
      .map((name): Intent => ({ name, action: 'remove', content: tombstone })),
    ...files.map(
      ({ staged: file, name, bytes }): Intent => ({
        name,
        action: isRetired(name) ? 'replace' : 'add',
        content: { path: `${work.staged}/${file}`, bytes },
      }),
    ),
  ];
  return { intents, markers: leaving.filter((name) => name.endsWith('/')) };
}
