import type { ImportPlan } from '../../job/result';
import { destinationOf, openTarget } from '../../lake/destinations';
import type { Access } from '../worker-context';
import { planImport } from './boundary';
import { checkImport } from './check';
import { probe } from './probe';

const SHOWN_SPLITS = 100;

/** Probes and plans, and changes nothing. */
export async function previewImport(access: Access, input: unknown, signal: AbortSignal): Promise<ImportPlan> {
  const job = await checkImport(access, input);
  const target = await openTarget(access, job, undefined, signal);
  const destination = destinationOf(job);
  await destination.checkTarget?.(target, job);
  const found = await probe(access, job, signal);
  const { conditions, ...plan } = await planImport(access, job, found, signal);
  return {
    dir: target.url,
    columns: found.columns,
    splitCount: conditions.length,
    splits: conditions.slice(0, SHOWN_SPLITS),
    ...plan,
    ...(await destination.preview(target, job, found.shape ?? {})),
  };
}
