import { randomUUID } from 'node:crypto';
import { z } from 'zod';
import { mapConcurrent } from '../../job/map-concurrent';
import { toJsonFile } from '../json-file';
import type { ObjectStore } from '../store';
import { checkSwap, type StagedMoves, stagedFileLost } from './publisher';
import type { FileMoves } from './records';
import { SUCCESS_FILE } from './work-folder';

const stepSchema = z.object({
  /** Below the target. */
  name: z.string(),
  action: z.enum(['add', 'replace', 'remove']),
  /** An unfinished upload to that name. To remove an object, it holds a tombstone. */
  id: z.string(),
  parts: z.array(z.string()),
});

/** One stage of a commit's moves, as uploads. */
export const uploadPlanSchema = z.object({
  /** `_SUCCESS` has a stage of its own, since on AWS an upload may lose to a delete that came after its start. */
  stage: z.enum(['files', 'success', 'done']),
  target: z.string(),
  steps: z.array(stepSchema),
  /** The markers of the subdirectories that go. */
  markers: z.array(z.string()),
});

export type UploadStep = z.output<typeof stepSchema>;
export type UploadPlan = z.output<typeof uploadPlanSchema>;
export type Stage = UploadPlan['stage'];

interface Intent extends Pick<UploadStep, 'name' | 'action'> {
  content: Buffer | { path: string; bytes: number };
}

/** What tells a step's object from any other of the same name. */
export function uploadMark({ folder }: FileMoves, { action }: Pick<UploadStep, 'action'>): string {
  return action === 'remove' ? `${folder}-tombstone` : folder;
}

/** Puts each object of a stage into an upload to its final name, where nobody sees it yet. */
export async function planStage(store: ObjectStore, staged: StagedMoves, stage: Stage): Promise<UploadPlan> {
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
