// Carries each incremental load's cursor through an edit of its job, and says where an edit would break one.
import { isDeepStrictEqual } from 'node:util';
import type { ImportJob } from '../../job/import-job';
import { incrementalParts, type JobPart, partsOf } from '../../job/job-kinds';
import { valueAt } from '../../job/run-date';
import { mayHaveSlot } from '../saved-jobs/delete-job';
import { cursorNameOf } from './entry';
import type { WantedJob } from './read-jobs';

/** A job, or one of its steps, that writes to a directory or a table of the lake. */
export interface Load extends JobPart {
  jobName: string;
  /** Among the job's steps. */
  index: number;
}

export interface CursorNote {
  load: Load;
  field: string;
  text: string;
  /** It may repeat or skip rows, so it needs --force. */
  isRisk: boolean;
}

/** With the check column, these decide which cursor a run finds. */
const PLACE = [
  'destination.dir',
  'destination.hive.database',
  'destination.hive.table',
  'destination.hbase.table',
  'destination.iceberg.table',
  'destination.iceberg.namespace',
  'incremental.journalDir',
];
const CHECK = ['incremental.mode', 'incremental.column'];
/** These decide which rows lie below the cursor. */
const ROWS = [
  'source.database',
  'source.schema',
  'source.table',
  'source.where',
  'source.query',
  'source.timeZone',
  'split.boundaryQuery',
];

const SLOT_STAYS = ' On PostgreSQL, its replication slot would stay and fill the disk: --delete the job first.';

export function loadsOf({ name, tool, job }: WantedJob): Load[] {
  const loads = partsOf(tool, job).map((part, index) => ({ ...part, jobName: name, index }));
  return loads.filter(({ kind }) => kind.startsWith('import'));
}

/**
 * Writes into each load of `jobs` what it inherits from the one that it replaces. That is the load with the same
 * job and step or else, as after a renaming, one with the same destination that the file no longer has.
 */
export function carryCursors(jobs: WantedJob[], saved: Load[]): CursorNote[] {
  const wanted = jobs.flatMap(loadsOf);
  const unmatched = new Set(saved);
  const earlier = new Map<Load, Load>();
  const tests = [
    (a: Load, b: Load) =>
      a.jobName === b.jobName && a.step === b.step && Boolean(a.step === undefined || b.job.incremental),
    (a: Load, b: Load) => !differing(a, b, [...PLACE, ...CHECK, ...ROWS]),
    (a: Load, b: Load) => !differing(a, b, PLACE),
  ];
  for (const matches of tests) {
    for (const load of wanted.filter((each) => !earlier.has(each))) {
      const match = [...unmatched].find((each) => matches(load, each));
      if (match && unmatched.delete(match)) earlier.set(load, match);
    }
  }
  const notes = wanted.flatMap((load) => carryCursor(load, earlier.get(load)) ?? []);
  // Only the deletion of a whole job drops a slot.
  const ended = [...unmatched].filter((old) => mayHaveSlot(old) && jobs.some(({ name }) => name === old.jobName));
  const slots = ended.map((load) => ({
    load,
    field: '',
    text: `This mirror has left the job.${SLOT_STAYS}`,
    isRisk: true,
  }));
  return [...notes, ...slots, ...sharedNames(wanted)];
}

function carryCursor(load: Load, old?: Load): CursorNote | undefined {
  const [now, before] = [load.job.incremental, old?.job.incremental];
  const isSamePlace = old !== undefined && !differing(load, old, PLACE);
  const moved = old && differing(load, old, [...CHECK, ...PLACE]);
  const refiltered = old && differing(load, old, ROWS);
  // A load that takes another's destination with other rows may be another shard, which must not take its cursor.
  const isSameLoad = old?.jobName === load.jobName && old.step === load.step;
  const continues = before && !moved && (isSameLoad || !refiltered);
  const givenName = now?.name;
  if (now && continues)
    Object.assign(now, { name: givenName ?? before.name, createdAt: before.createdAt, reset: before.reset });
  // A reset is left behind, since a new cursor would apply it again.
  else if (now)
    Object.assign(now, { name: givenName ?? cursorNameOf(load.jobName, load), createdAt: new Date().toISOString() });
  if (!old) return undefined;

  const risk = (field: string, text: string): CursorNote => ({ load, field, text, isRisk: true });
  const start = now?.lastValue === undefined ? 'the beginning' : `its \`lastValue\`, ${now.lastValue}`;
  if (!before) {
    const text = `It becomes incremental, so its next run loads all rows from ${start}, beside those that are there.`;
    return now && now.mode !== 'log' && isSamePlace ? risk('incremental', text) : undefined;
  }
  if (before.mode === 'log') {
    const field = moved ?? differing(load, old, ['source.database']);
    const slot = mayHaveSlot(old) ? SLOT_STAYS : '';
    if (field) return risk(field, `\`${field}\` has changed, so the mirror may lose its place in the log.${slot}`);
    return undefined;
  }
  if (!now) {
    const isReplaced = (load.job as ImportJob).destination.ifExists === 'replace';
    return isSamePlace && !isReplaced
      ? risk('incremental', 'It is no longer incremental, so each run loads every row again.')
      : undefined;
  }
  if (!continues) {
    const field = (moved ?? refiltered) as string;
    return risk(field, `\`${field}\` has changed, so the next run may find no cursor and load all rows from ${start}.`);
  }
  if (now.name !== before.name)
    return risk('incremental.name', '`incremental.name` has changed, so the next run may not find the cursor.');
  if (refiltered) {
    const outcome =
      before.name === undefined
        ? `may find no cursor and load all rows from ${start}`
        : 'goes on from the old cursor, and skips any row below it that is new to the job';
    return risk(refiltered, `\`${refiltered}\` has changed. The next run ${outcome}.`);
  }
  if (now.lastValue === before.lastValue) return undefined;
  const text = '`incremental.lastValue` only says where the first run starts. To move a cursor, use --set-last-value.';
  return { load, field: 'incremental.lastValue', text, isRisk: false };
}

/** Two sources with one cursor would each skip the other's values. */
function sharedNames(loads: Load[]): CursorNote[] {
  const named = loads.filter(({ job }) => job.incremental?.name !== undefined);
  return named.flatMap((load, index) => {
    const other = named
      .slice(0, index)
      .find((each) => !differing(load, each, [...PLACE, ...CHECK, 'incremental.name']) && differing(load, each, ROWS));
    const text = `It would share its cursor with ${other && cursorNameOf(other.jobName, other)}. Give it another \`incremental.name\`.`;
    return other ? [{ load, field: 'incremental.name', text, isRisk: true }] : [];
  });
}

/** Whether one of the `wanted` loads goes on with a mirror of `saved`, and so still needs its slot. */
export function continuesMirror(saved: WantedJob, wanted: Load[]): boolean {
  return incrementalParts(saved.tool, saved.job).some((old) =>
    wanted.some((load) => !differing(load, old, [...PLACE, ...CHECK, 'source.database'])),
  );
}

/** The first of `fields` in which two jobs differ. */
function differing(a: JobPart, b: JobPart, fields: string[]): string | undefined {
  return fields.find((field) => !isDeepStrictEqual(valueAt(a.job, field), valueAt(b.job, field)));
}
