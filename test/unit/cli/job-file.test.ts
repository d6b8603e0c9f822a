import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { stringify } from 'yaml';
import { readJobFile } from '../../../cli/job-files/apply';
import { carryCursors, continuesMirror, loadsOf } from '../../../cli/job-files/cursors';
import { whyDatesBreak } from '../../../cli/job-files/dates';
import { changesBetween, describeChange, entryOf } from '../../../cli/job-files/entry';
import type { SavedJob } from '../../../cli/saved-jobs/job-store';
import { lineForRun } from '../../../cli/saved-jobs/line-for-run';
import { expandSteps } from '../../../job/steps-job';
import { fileWith } from './lines';

const SWITCHES = { dryRun: true, prune: false, force: false };
const read = (content: string | object, options = {}) =>
  readJobFile({ path: fileWith(typeof content === 'string' ? content : stringify(content)), ...SWITCHES, ...options });
const jobsIn = async (jobs: object) => (await read({ jobs })).jobs;
/** Each without the file's path. */
const faultsIn = (content: string | object, options = {}) =>
  read(content, options).then(
    () => [],
    ({ message }) =>
      message
        .split('\n')
        .slice(1)
        .map((line: string) => line.replace(/^[^:]*:/, '')),
  );

const COPY = '{ source: { database: shop, table: t }, destination: { dir: /t } }';
const copy = (rest: object = {}, source: object = {}, dir = '/t') => ({
  source: { database: 'shop', table: 't', ...source },
  destination: { dir },
  ...rest,
});

test('defaults, anchors and merge keys fill in a file as Windows saves it', async () => {
  const text = `x-night: &night { cron: "0 2 * * *", timeZone: Asia/Tokyo }
defaults:
  every: 1h
  timeout: 2h
  import: { source: { database: shop, columns: [a, b] }, format: { type: parquet } }
jobs:
  a:
    <<: *night
    import: &a { source: { table: a, columns: [c] }, destination: { dir: /a } }
  010:
    every: null
    steps:
      - import: { <<: *a, format: null }
      - verify: *a
`;
  const [a, steps] = (await read(`\ufeff${text.replaceAll('\n', '\r\n')}`)).jobs;
  const plain = { source: { database: 'shop', table: 'a', columns: ['c'] }, destination: { dir: '/a' } };
  const typed = { ...plain, format: { type: 'parquet' } };
  expect(a).toMatchObject({
    trigger: { cron: '0 2 * * *', every: undefined, zone: 'Asia/Tokyo' },
    taskQueue: 'decant',
  });
  expect(a.job).toEqual({ ...typed, runDateZone: 'Asia/Tokyo', timeoutSeconds: 7200 });
  expect([steps.name, entryOf(steps)]).toEqual([
    '010',
    { timeout: '2h', steps: [{ import: plain }, { verify: typed }] },
  ]);
});

test("a job's excluded columns add to the default ones, unless it takes those back", async () => {
  const { jobs } = await read({
    defaults: { import: { source: { excludeColumns: ['ssn'] } } },
    jobs: { a: { import: copy({}, { excludeColumns: ['notes'] }) }, b: { import: copy({}, { excludeColumns: null }) } },
  });
  expect(jobs.map(({ job }) => job)).toEqual([copy({}, { excludeColumns: ['ssn', 'notes'] }), copy()]);
});

test('every fault is reported at once, with its job and line, and no password', async () => {
  const faults = await faultsIn(`defaults:
  export: { destination: { mode: merge } }
x-shared: &shared { parallelism: 0 }
jobs:
  a:
    cron: "61 2 * * *"
    overdue: 1h
    timeZone: Mars/Olympus
    import:
      <<: *shared
      source: { database: "jdbc:mysql://u:hunter2@db/shop", table: t }
      destination: { dir: /t }
      incremental: { mode: append, column: id, lastValue: 5, oneOff: true }
  b: { timeout: 90, export: { source: { dir: /t }, destination: { database: shop, table: t } } }
  c: { import: ${COPY} }
  c: { import: ${COPY}, verify: ${COPY} }
  d:
    steps:
      - import: { source: { database: shop, table: t }, destination: { dir: "/{{date+1x}}" } }
      - { name: two, verify: { source: { database: shop, table: t }, destination: { hive: { table: t } } } }
      - { name: two, import: { source: { database: shop, table: t }, destination: { dir: "/{{ ds }}" } } }
`);
  expect(faults).toEqual(
    [
      '2: b: `destination.mode`',
      '3: a: `parallelism`',
      '6: a: `cron` is not a cron expression',
      '7: a: `overdue` is not a known field',
      '8: a: `timeZone` must be a time zone',
      '11: a: `source.database` must not hold a password',
      '13: a: `incremental.lastValue` must be text. Put it in quotes',
      '13: a: `incremental.oneOff` is not for a file',
      '14: b: `timeout` must be a duration with a unit',
      '16: c: c is given twice',
      '16: c: A job needs exactly one of',
      '19: d, step 1: `destination.dir` holds {{date+1x}}',
      '20: d, step two: verify compares a directory',
      '21: d: `steps.2.name` is the name of an earlier step',
      '21: d, step two: Invalid job: `destination.dir` holds {{ ds }}',
    ].map((start) => expect.stringContaining(start)),
  );
  expect(faults.join()).not.toContain('hunter2');
});

test.each([
  ['', '1: `jobs` must be a mapping'],
  ['- a', '1: `jobs` must be a mapping'],
  ['jobs:\n', '1: `jobs` must be a mapping'],
  ['jobs: {}\n---\njobs: {}', '2: A second document'],
  ['jobs:\n  a:\n    cron: @daily', '3: a: Put quotes around'],
  ['jobs:\n  a:\n    cron: */5 * * * *', '3: a: Put quotes around'],
  ['jobs:\n  a: *missing', '2: a: No anchor comes before *missing'],
  ['jobs: &all\n  a: *all', '1: Its anchors cannot be resolved'],
  ['jobs:\n  a:\n    import:\n      dir: {{date}}', '4: a: A key must be plain text'],
  ['jobs:\n  a: { import: { source: ', '2: a: '],
  ['jobs:\n  a: { taskQueue: !env QUEUE }', '2: a: Unresolved tag'],
  ['jobs:\n  a:', '2: a: A job needs exactly one of'],
  ['jobs:\n  a: { import: text }', '2: a: `import`'],
  ['jobs:\n  a: { steps: [null] }', '2: a: `steps.0` has no value'],
  ['jobs:\n  a: { steps: [] }', 'at least one step'],
  [`jobs:\n  "a'b": { import: ${COPY} }`, 'no quote'],
  [`jobs:\n  a: { cron: "@every 1h", import: ${COPY} }`, 'Give `every`'],
  [`jobs:\n  a: { cron: "@daily", every: 1h, import: ${COPY} }`, '`cron` cannot be combined with `every`'],
  [`jobs:\n  a: { timeout: 400d, import: ${COPY} }`, 'at most a year'],
  [{ jobs: { a: { import: copy({}, {}, 's3a://key:secret@bucket/{{date}}') } } }, '8: a: An S3 URL cannot hold keys'],
  [
    { jobs: { a: { import: copy({ badRows: { max: 1, dir: 'hdfs://u:p@nn/bad' } }) } } },
    'cannot hold a user or password',
  ],
  [{ jobs: { a: { every: '1h', import: copy({ runDate: '2024-03-05' }) } } }, 'every run the same date'],
  [{ jobs: { a: { steps: [{ import: copy({ incremental: { mode: 'log' } }) }] } } }, 'required in an incremental step'],
])('refuses %j', async (content, fault) => {
  expect(await faultsIn(content)).toEqual([expect.stringContaining(fault)]);
});

test("--config needs none of the worker's secrets or servers", async () => {
  const configPath = fileWith(`
databases: { shop: { url: "jdbc:mysql://db.invalid/shop", passwordEnv: DECANT_TEST_UNSET } }
hive: { url: "jdbc:hive2://hive.invalid:10000/default", passwordFile: /missing }
stores: ["hdfs://nn.invalid/ods"]`);
  const into = (destination: object, source = {}) => ({ import: copy({ destination }, source) });
  const jobs = {
    good: into({ dir: 'hdfs://nn.invalid/ods/{{date:yyyy/MM}}' }),
    hive: into({ hive: { table: 't' } }, { database: 'jdbc:mysql://db.invalid/shop' }),
    database: into({ hive: { table: 't' } }, { database: 'shpo' }),
    store: { steps: [into({ dir: 'hdfs://nn.invalid/ods/../t' })] },
    catalog: { taskQueue: 'other', ...into({ iceberg: { table: 'a.b' } }) },
  };
  expect(await faultsIn({ jobs }, { configPath })).toEqual([
    expect.stringMatching(/database: `source.database`.*shpo/),
    expect.stringContaining('store, step 1: `destination.dir` leads outside'),
    expect.stringMatching(/catalog: .* no iceberg section/),
  ]);
  expect(await faultsIn({ jobs }, { configPath, taskQueue: 'other' })).toHaveLength(1);
});

describe('new times at noon', () => {
  const day = (time: string) => Date.parse(`2024-03-${time}:00Z`);
  const dated = (ifExists: string, dir = '/t/{{date-1d}}') => copy({ destination: { dir, ifExists } });
  test.each([
    ['from 22:00 to 02:00', dated('replace'), ['04T22', '05T22', '06T02'], 'UTC', 'skip the run of 2024-03-05T22:00'],
    ['from 02:00 to 22:00', dated('append'), ['05T02', '06T02', '05T22'], 'UTC', 'rows of 2024-03-05T02:00:00 again'],
    ['to a zone that is a day on', dated('replace'), ['04T22', '05T22', '05T17'], 'Asia/Tokyo', 'skip the run'],
    ['to 22:00, in a job that replaces', dated('replace'), ['05T02', '06T02', '05T22'], 'UTC', undefined],
    ['from 02:00 to 03:00', dated('append'), ['05T02', '06T02', '06T03'], 'UTC', undefined],
    ['in a job with no date', dated('append', '/t'), ['04T22', '05T22', '06T02'], 'UTC', undefined],
  ])('%s', async (_, job, times, timeZone, risk) => {
    const [last, next, first] = times.map(day);
    const [old, wanted] = await jobsIn({ a: { every: '1d', import: job }, b: { every: '1d', timeZone, import: job } });
    const info = { recentActions: [{ scheduledAt: new Date(last) }], nextActionTimes: [new Date(next)] };
    const why = whyDatesBreak({ ...old, schedule: { info } } as SavedJob, wanted, first);
    expect(why).toEqual(risk && expect.stringContaining(risk));
  });
});

describe("an edit's cursor", () => {
  const incremental = { mode: 'append', column: 'id' };
  const STATE = { name: 'a', createdAt: '2024-01-01T00:00:00Z', reset: { to: '7', at: '2024-01-02T00:00:00Z' } };
  const load = (changes: object = {}, source = {}, dir = '/t') => ({
    import: copy({ incremental: { ...incremental, ...changes } }, source, dir),
  });
  async function edit(jobs: object, old = load()) {
    const [saved] = await jobsIn({ a: old });
    Object.assign(saved.job.incremental ?? {}, STATE);
    const edited = await jobsIn(jobs);
    const wanted = edited.flatMap(loadsOf);
    const risks = carryCursors(edited, loadsOf(saved)).filter(({ isRisk }) => isRisk);
    return { cursors: wanted.map(({ job }) => job.incremental), risks: risks.map(({ field }) => field), saved, wanted };
  }

  test.each([
    ['other limits', { a: { import: { ...load().import, parallelism: 8 } } }, []],
    ['another seed', { a: load({ lastValue: '1' }) }, []],
    ['another name', { b: load() }, []],
    ['a move into steps', { b: { steps: [{ name: 's', ...load() }] } }, []],
    ['a filter', { a: load({}, { where: 'x' }) }, ['source.where']],
    ['another database', { a: load({}, { database: 'other' }) }, ['source.database']],
  ])('goes on after %s', async (_, jobs, risks) => {
    expect(await edit(jobs)).toMatchObject({ cursors: [STATE], risks });
  });

  test.each([
    [{ a: load({ column: 'other' }) }, 'incremental.column'],
    [{ a: load({}, {}, '/other') }, 'destination.dir'],
    [{ shard: load({}, { database: 'other' }) }, 'source.database'],
  ])('is new after %j, and takes no old reset', async (jobs, field) => {
    const { cursors, risks } = await edit(jobs);
    expect([risks, cursors[0].reset, cursors[0].name]).toEqual([[field], undefined, Object.keys(jobs)[0]]);
  });

  test('is at risk when a job starts or stops being incremental, or two sources would share it', async () => {
    const whole = { import: copy() };
    expect((await edit({ a: whole })).risks).toEqual(['incremental']);
    expect((await edit({ a: load() }, whole)).risks).toEqual(['incremental']);
    expect((await edit({ a: load(), b: load({ name: 'a' }, { table: 'u' }) })).risks).toEqual(['incremental.name']);
  });

  test("in a mirror's log outlasts a new name, and not a new destination", async () => {
    const mirror = (dir: string) => ({ import: copy({ incremental: { mode: 'log' } }, {}, dir) });
    const [renamed, moved] = await Promise.all(
      [{ b: mirror('/t') }, { a: mirror('/u') }].map((jobs) => edit(jobs, mirror('/t'))),
    );
    expect([renamed.risks, continuesMirror(renamed.saved, renamed.wanted)]).toEqual([[], true]);
    expect([moved.risks, continuesMirror(moved.saved, moved.wanted)]).toEqual([['destination.dir'], false]);
    expect((await edit({ a: { verify: copy() } }, mirror('/t'))).risks).toHaveLength(1);
  });
});

test('a difference is shown field by field, and step by step', async () => {
  const [one, two] = ['one', 'two'].map((name) => ({ name, import: copy() }));
  const [before, after] = await jobsIn({
    before: { every: '60m', paused: true, steps: [one, two] },
    after: { every: '1h', timeZone: 'UTC', steps: [{ ...two, import: copy({ validate: true }, { table: 'u' }) }, one] },
  });
  expect(changesBetween(entryOf(before), entryOf(after)).map(describeChange)).toEqual([
    '- paused: true',
    '~ order of steps: ["one","two"] -> ["two","one"]',
    '~ steps.two.import.source.table: "t" -> "u"',
    '+ steps.two.import.validate: true',
  ]);
});

test('all steps get one date, each in its own zone if it names one', () => {
  const dated = (rest = {}) => ({ import: copy(rest, {}, '/{{date:MMddHH}}') });
  const job = { steps: [dated(), dated({ runDateZone: 'UTC' })], runDateZone: 'Asia/Tokyo' };
  const { steps } = expandSteps(job, Date.parse('2024-03-05T23:59:59Z'));
  expect(steps.map((step) => step.import.destination.dir)).toEqual(['/030608', '/030523']);
});

test('a job from a file takes the flags of one run, and no other', async () => {
  const [wanted] = await jobsIn({
    a: { taskQueue: 'q', import: copy({ incremental: { mode: 'append', column: 'id' } }) },
  });
  const saved = { ...wanted, schedule: { action: { workflowId: 'job-a-000000' } } } as SavedJob;
  const exec = (flags: string) => lineForRun(saved, flags.split(' '));
  expect(exec('-m 2 --last-value 5 --timeout 1m --max-bad-rows 3 --bad-rows-dir /bad')).toMatchObject({
    run: { taskQueue: 'q' },
    job: { parallelism: 2, timeoutSeconds: 60, incremental: { lastValue: '5', oneOff: true }, badRows: { max: 3 } },
  });
  expect(exec('--full-refresh --task-queue r')).toMatchObject({
    run: { taskQueue: 'r' },
    job: { destination: { fullRefresh: true } },
  });
  expect(() => exec('--where x')).toThrow('--where cannot be given');
});

test("the manual's files are valid", async () => {
  const files = [...readFileSync('docs/job-files.md', 'utf8').matchAll(/```yaml\n([^`]*^jobs:[^`]*)```/gm)];
  expect(files.length).toBeGreaterThan(2);
  for (const [, text] of files) expect(await faultsIn(text)).toEqual([]);
});
