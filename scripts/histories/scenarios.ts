import { setTimeout as sleep } from 'node:timers/promises';
import type { WorkflowHandle } from '@temporalio/client';
import type { ExportAllJob, ExportJob, ImportAllJob, ImportJob, MergeJob, Progress, StepsJob } from '../../index';
import type { EndedMirror } from '../../job/mirror';
import type { ReceiptPlace } from '../../job/receipts';
import type * as workflows from '../../workflows';

export interface Scenario {
  type: Extract<keyof typeof workflows, `${string}Workflow`>;
  job: ImportJob | ExportJob | ExportAllJob | ImportAllJob | MergeJob | StepsJob | ReceiptPlace | EndedMirror;
  memo?: Record<string, unknown>;
  /** SQL for the database `logged`. */
  after?: string;
  /** Written first, by their paths in the lake. */
  files?: Record<string, string>;
  steer?: (run: WorkflowHandle) => Promise<unknown>;
  /** It completes by default. */
  ends?: 'CANCELLED' | 'FAILED';
  continues?: true;
}

const SMALL_TABLES = ['a', 'b', 'c', 'd', 'e', 'f', 'g', 'h', 'i', 'j'];

export const TABLES = `
  CREATE TABLE item (id INT PRIMARY KEY, note TEXT, changed DATE)
    SELECT seq AS id, REPEAT('x', 1000) AS note, DATE '2024-03-05' AS changed FROM seq_1_to_2000;
  ANALYZE TABLE item;
  CREATE TABLE copy (id INT, note TEXT, changed DATE);
  CREATE TABLE head (id INT PRIMARY KEY, note TEXT, changed DATE);
  CREATE TABLE line (id INT, note TEXT, changed DATE, FOREIGN KEY (id) REFERENCES head (id));
  CREATE TABLE bad (flag TINYINT(1)) SELECT 5 AS flag;
  ${SMALL_TABLES.map((name) => `CREATE VIEW ${name} AS SELECT 1 AS id;`).join('')}`;

const ROWS = Array.from({ length: 2000 }, (_, index) => `${index + 1},x,2024-03-05\n`).join('');
const ONE_BAD = { 'one-bad/part': '9001,a,null\nx,b,null\n' };
/** Enough for an insert to skip staging. */
const LARGE = { 'large/part': ROWS.replaceAll('x', 'x'.repeat(4500)) };
const RELATED = { 'related/head/part': ROWS, 'related/line/part': ROWS };

/** A run at this speed lasts until it is steered. */
const CRAWL = { rowsPerSecond: 2 };

async function progressWhen(run: WorkflowHandle, holds: (progress: Progress) => boolean): Promise<void> {
  while (!holds(await run.query<Progress>('progress'))) await sleep(200);
}

const underWay = (run: WorkflowHandle): Promise<void> => progressWhen(run, ({ rows }) => rows > 0);

async function pauseThrottleResume(run: WorkflowHandle): Promise<void> {
  await underWay(run);
  await run.signal('pause');
  await progressWhen(run, ({ splits, unit }) => splits.running === 0 || unit !== undefined);
  await run.signal('throttle', { parallelism: 1, rowsPerSecond: 0 });
  await run.signal('resume');
}

const STEERED = { steer: pauseThrottleResume };
const CANCELLED_BY_SIGNAL = {
  steer: (run) => underWay(run).then(() => run.signal('cancel')),
  ends: 'CANCELLED',
} satisfies Partial<Scenario>;
const CANCELLED_BY_TEMPORAL = {
  steer: (run) => underWay(run).then(() => run.cancel()),
  ends: 'CANCELLED',
} satisfies Partial<Scenario>;

/** In order, since the exports and merges read what the imports wrote. */
export function scenarios(lake: string): Record<string, Scenario> {
  const item = { database: 'shop', table: 'item' };
  const importTo = (dir: string, rest: Partial<ImportJob> = {}): Scenario => ({
    type: 'ImportWorkflow',
    job: { source: item, destination: { dir: `${lake}/${dir}` }, parallelism: 2, ...rest },
  });
  const exportFrom = (dir: string, rest: Partial<ExportJob> = {}): Scenario => ({
    type: 'ExportWorkflow',
    job: {
      source: { dir: `${lake}/${dir}` },
      destination: { database: 'shop', table: 'copy' },
      parallelism: 2,
      ...rest,
    },
  });
  const importThenVerify = (dir: string, verified: string, rest?: Partial<ImportJob>): Scenario => {
    const steps = [{ import: importTo(dir, rest).job }, { verify: importTo(verified).job }];
    return { type: 'StepsWorkflow', job: { steps, timeoutSeconds: 3600 } as StepsJob };
  };
  const related = (mode: 'insert' | 'replace', rest: Partial<ExportAllJob> = {}): Scenario => ({
    type: 'ExportAllWorkflow',
    job: { source: { dir: `${lake}/related` }, destination: { database: 'shop', mode }, parallelism: 1, ...rest },
  });
  const importOnly = (dir: string, tables: string[], rest: Partial<ImportAllJob> = {}): Scenario => {
    const exclude = ['item', 'copy', 'head', 'line', 'bad', ...SMALL_TABLES].filter((table) => !tables.includes(table));
    const job = { source: { database: 'shop', exclude }, destination: { dir: `${lake}/${dir}` }, parallelism: 2 };
    return { type: 'ImportAllWorkflow', job: { ...job, ...rest } };
  };
  const inOneSnapshot = ({ job, ...scenario }: Scenario): Scenario => ({
    ...scenario,
    job: { ...job, source: { ...(job as ImportAllJob).source, consistent: true } } as ImportAllJob,
  });
  const incremental = { mode: 'log' } as const;
  const mirror = importTo('mirror', { source: { ...item, database: 'logged' }, incremental });
  const mirrorAll = importOnly('mirror-all', [], { source: { database: 'logged', tables: ['item'] }, incremental });
  const mergeTo = (dir: string, key = 'id'): Scenario => ({
    type: 'MergeWorkflow',
    job: {
      source: { newer: `${lake}/two`, older: `${lake}/eight`, key: [key] },
      destination: { dir: `${lake}/${dir}` },
    },
  });

  return {
    import: importTo('two', { validate: true }),
    'import-continued': { ...importTo('eight', { parallelism: 1, split: { filesPerConnection: 8 } }), continues: true },
    'import-consistent': importTo('consistent', { source: { ...item, consistent: true } }),
    'import-merged': importTo('merged', { incremental: { mode: 'lastmodified', column: 'changed', mergeKey: ['id'] } }),
    'import-hive': importTo('', { source: { ...item, where: 'id < 3' }, destination: { hive: { table: 'item' } } }),
    'import-steered': { ...importTo('steered', CRAWL), ...STEERED },
    // Its job goes by reference, and its speed limit through the memo.
    'import-long-filter': {
      ...importTo('long-filter', { ...CRAWL, source: { ...item, where: `note <> '${'y'.repeat(2000)}'` } }),
      steer: (run) => underWay(run).then(() => run.signal('throttle', { rowsPerSecond: 0 })),
    },
    'import-timed-out': { ...importTo('timed-out', { ...CRAWL, timeoutSeconds: 3 }), ends: 'FAILED' },
    'import-cancelled': { ...importTo('cancelled', CRAWL), ...CANCELLED_BY_SIGNAL },
    'import-failed': { ...importTo('failed', { source: { ...item, table: 'bad' }, parallelism: 1 }), ends: 'FAILED' },
    'import-head-start': importTo('head-start'),
    // So small that the claim copies it too.
    'import-head-start-copied': importTo('copied', {
      source: { ...item, table: 'bad' },
      parallelism: 1,
      badRows: { max: 1, dir: `${lake}/copied-aside` },
    }),
    'import-bad-rows': importTo('bad-rows', {
      source: { ...item, table: 'bad' },
      badRows: { max: 9, dir: `${lake}/aside` },
    }),
    'import-scan': { ...importTo('scan', { source: { ...item, table: 'bad' } }), type: 'ScanImportWorkflow' },
    'import-reported': {
      ...importTo('reported', { source: { ...item, table: 'missing' } }),
      memo: { decant: { savedJob: { name: 'nightly', id: 'job-nightly-0a1b2c' } } },
      ends: 'FAILED',
    },
    'import-preview': { ...importTo('preview'), type: 'PreviewImportWorkflow' },

    'import-delete-missing': importTo('delete-missing', {
      incremental: { mode: 'lastmodified', column: 'changed', mergeKey: ['id'], deleteMissing: true },
    }),

    mirror,
    'mirror-changed': { ...mirror, after: 'UPDATE item SET id = 0 WHERE id = 1' },
    'mirror-stale': { ...mirror, after: 'RENAME TABLE item TO old, old TO item' },
    'mirror-all': mirrorAll,
    'mirror-all-changed': { ...mirrorAll, after: 'DELETE FROM item WHERE id = 2' },

    export: exportFrom('two', { validate: true }),
    'export-continued': { ...exportFrom('eight', { ...CRAWL, parallelism: 8 }), ...STEERED, continues: true },
    'export-direct': {
      ...exportFrom('two', { ...CRAWL, destination: { database: 'direct', table: 'copy' } }),
      ...STEERED,
    },
    'export-direct-by-signal': exportFrom('long-filter', { destination: { database: 'direct', table: 'copy' } }),
    'export-unstaged': { ...exportFrom('large'), files: LARGE },
    'export-hive': exportFrom('', { source: { hive: { table: 'item' } } }),
    'export-cancelled': { ...exportFrom('two', CRAWL), ...CANCELLED_BY_TEMPORAL },
    'export-failed': { ...exportFrom('two', { destination: { database: 'shop', table: 'bad' } }), ends: 'FAILED' },
    'export-preview': { ...exportFrom('two'), type: 'PreviewExportWorkflow' },
    'export-bad-rows': { ...exportFrom('one-bad', { badRows: { max: 1, dir: `${lake}/bad-rows` } }), files: ONE_BAD },
    'export-scan': { ...exportFrom('one-bad'), files: ONE_BAD, type: 'ScanExportWorkflow' },

    'export-all': { ...related('replace', { validate: true }), files: RELATED },
    'export-all-steered': { ...related('replace', CRAWL), files: RELATED, ...STEERED, continues: true },
    'export-all-cancelled': { ...related('replace', CRAWL), files: RELATED, ...CANCELLED_BY_SIGNAL },
    'export-all-failed': {
      ...related('insert'),
      files: { ...RELATED, 'related/line/part': '0,x,null' },
      ends: 'FAILED',
    },
    'export-all-preview': { ...related('replace'), files: RELATED, type: 'PreviewExportAllWorkflow' },
    'export-all-scan': { ...related('replace'), files: RELATED, type: 'ScanExportAllWorkflow' },

    'import-all-continued': { ...importOnly('all', SMALL_TABLES, { parallelism: 1 }), continues: true },
    'import-all-steered': { ...importOnly('all-steered', ['item', 'a'], CRAWL), ...STEERED },
    'import-all-cancelled': { ...importOnly('all-cancelled', ['item'], CRAWL), ...CANCELLED_BY_SIGNAL },
    'import-all-failed': { ...importOnly('all-failed', ['a', 'bad']), ends: 'FAILED' },
    'import-all-consistent': { ...inOneSnapshot(importOnly('all-consistent', ['item', 'a'], CRAWL)), ...STEERED },
    'import-all-scan': { ...importOnly('all-scan', ['a', 'bad']), type: 'ScanImportAllWorkflow' },
    'import-all-preview': { ...importOnly('all-preview', ['a']), type: 'PreviewImportAllWorkflow' },

    merge: mergeTo('merge'),
    'merge-failed': { ...mergeTo('merge-failed', 'missing'), ends: 'FAILED' },
    'merge-preview': { ...mergeTo('merge-preview'), type: 'PreviewMergeWorkflow' },

    steps: { ...importThenVerify('steps', 'steps', CRAWL), ...STEERED },
    'steps-cancelled': { ...importThenVerify('steps-cancelled', 'steps', CRAWL), ...CANCELLED_BY_SIGNAL },
    'steps-failed': { ...importThenVerify('steps-failed', 'missing'), ends: 'FAILED' },
    verify: { ...importTo('steps'), type: 'VerifyWorkflow' },
    'verify-failed': {
      ...importTo('steps', { source: { ...item, where: 'id > 1' } }),
      type: 'VerifyWorkflow',
      ends: 'FAILED',
    },

    'drop-log': { type: 'DropLogWorkflow', job: { workflowType: 'ImportWorkflow', job: importTo('two').job } },
    'remove-receipts': {
      type: 'RemoveReceiptsWorkflow',
      job: { workflowType: 'ImportWorkflow', job: importTo('two').job, receiptKey: 'key' },
    },
  };
}
