import { fileSuffix, shapeOf } from '../../formats/create-encoder';
import type { ClaimedRun, FinishedPage, Probe } from '../../job/import-steps';
import { mapConcurrent } from '../../job/map-concurrent';
import { sumTallies, type Tally } from '../../job/proof';
import type { DataFile } from '../../lake/data-files';
import { Pages } from '../../lake/pages';
import { encoderOptions, openTarget } from '../../lake/registry';
import { locationUrl } from '../../stores/location';
import { SharedProgress } from '../shared-progress';
import type { WorkerContext } from '../worker-context';
import { mismatch } from './check-split';

/** Compares every staged file with what its split read from the source. */
export async function validateFiles(
  { access, threads }: WorkerContext,
  { job, claim }: ClaimedRun,
  probe: Probe,
  lastPage: FinishedPage,
  parallelism: number,
  signal: AbortSignal,
): Promise<Tally> {
  const destination = await openTarget(access, job, claim);
  const { journal, store, location, hadoop } = destination;
  await journal.checkHeld(claim.number);
  const { staged } = journal.workFolder(claim.number);
  const splits = await new Pages(journal, claim.number).allFiles(lastPage);
  const lengths = new Map((await store.list(staged)).map(({ name, bytes }) => [name, bytes]));
  const shape = shapeOf(encoderOptions(job, probe.columns, probe.shape));

  function locate({ staged: name, crc32 }: { staged: string; crc32: number }): DataFile & { crc32: number } {
    const file = { ...location, path: `${staged}/${name}` };
    const bytes = lengths.get(name);
    if (bytes === undefined) throw mismatch(`${locationUrl(file)} is missing`);
    return { location: file, hadoop, bytes, crc32, label: locationUrl(file) + fileSuffix(shape.format) };
  }

  const tallies = await mapConcurrent(
    splits,
    async ({ name, rows, crc32, checksum = 'none' }, stop) => {
      const own = locate({ staged: name, crc32 });
      const files = (await destination.listSplitFiles?.(probe.shape ?? {}, own.location.path))?.map(locate) ?? [own];
      const check = { name: own.label, files, shape, expected: { rows, checksum } };
      return threads.run('checkSplit', check, new SharedProgress(), stop);
    },
    { limit: parallelism, signal },
  );
  return sumTallies(tallies);
}
