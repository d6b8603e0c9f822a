// An import's bad rows wait beside its staged files, so that only the winning attempts' count. The commit names them.
import { randomUUID } from 'node:crypto';
import type { BadRow, BadRows } from '../../job/bad-rows';
import { DecantError, tooManyBadRows } from '../../job/errors';
import type { CheckedImportJob } from '../../job/import-job';
import type { ClaimedRun, Shape, StagedFile } from '../../job/import-steps';
import type { Access } from '../../lake/access';
import type { Destination } from '../../lake/destination';
import type { Journal } from '../../stores/journal/journal';
import type { Change } from '../../stores/journal/records';
import type { Store } from '../../stores/store';
import { checkBadRowsDir, nameBadRowsFile, refuseInside, toLine } from './directory';
import { placeOf } from './findings';

/** Those of one attempt at a split. */
export class SplitBadRows {
  readonly #lines: Buffer[] = [];

  /** `before` is how many the run's finished splits have. */
  constructor(
    private readonly job: CheckedImportJob,
    private readonly before = 0,
  ) {}

  get count(): number {
    return this.#lines.length;
  }

  readonly add = (row: BadRow): void => {
    const { max } = this.job.badRows as BadRows;
    if (this.before + this.#lines.push(toLine({ table: this.job.source.table, ...row })) <= max) return;
    const example = `Row ${placeOf(row)}, column ${row.column}: ${row.reason}`;
    throw new DecantError('BadValue', tooManyBadRows(max, example), row.field);
  };

  async save(store: Store, stagedPath: string, signal: AbortSignal): Promise<void> {
    if (this.count > 0) await store.write(linesPath(stagedPath), [Buffer.concat(this.#lines)], { signal });
  }
}

function linesPath(stagedPath: string): string {
  return `${stagedPath}.bad`;
}

/** Before any row is read: fails unless the file can be published, outside all that the import writes or deletes. */
export async function checkPlace(
  access: Access,
  { badRows, destination: { hive } }: CheckedImportJob,
  destination: Destination,
  shape: Shape,
): Promise<void> {
  if (!badRows?.max) return;
  await checkBadRowsDir(access, badRows);
  const { table } = await destination.preview(shape);
  const dirs = [destination.writtenDir && destination.url, table?.location, hive?.clearDir];
  await refuseInside(
    access,
    badRows,
    dirs.flatMap((dir) => dir || []),
  );
}

/** Joins the splits' lines into the one file that the journal publishes once the run has committed. */
export async function stageBadRowsFile(
  access: Access,
  journal: Journal,
  { job, claim, owner }: ClaimedRun,
  files: Pick<StagedFile, 'name' | 'badRows'>[],
): Promise<Change['badRows']> {
  const having = files.filter(({ badRows }) => badRows);
  if (!job.badRows || having.length === 0) return undefined;
  const { store } = journal;
  const work = journal.workFolder(claim.number);
  async function* lines(): AsyncIterable<Buffer> {
    for (const { name } of having) yield* store.read(linesPath(`${work.staged}/${name}`));
  }
  // Hours may have passed, and after the commit a failure could no longer leave things as they were.
  await checkBadRowsDir(access, job.badRows);
  const staged = `bad-rows-${randomUUID()}`;
  await store.write(`${work.path}/${staged}`, lines());
  return { staged, url: await nameBadRowsFile(access, job.badRows, job.source.table ?? 'query', owner, Date.now()) };
}
