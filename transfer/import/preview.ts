import type { ImportPlan } from '../../job/result';
import type { Access } from '../../lake/access';
import { destinationOf, openTarget } from '../../lake/registry';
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
