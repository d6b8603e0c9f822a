// Says where new times would make a job with a run date skip a date, or load one twice.
import { DateTime } from 'luxon';
import { type JobPart, partsOf } from '../../job/job-kinds';
import { datesAt, hasDatedRuns } from '../../job/run-date';
import { STEP_SCHEMAS } from '../../job/steps-job';
import type { SavedJob } from '../saved-jobs/job-store';
import type { WantedJob } from './read-jobs';

/** `firstAt` is when the new times are first due. */
export function whyDatesBreak(old: SavedJob, wanted: WantedJob, firstAt: number | undefined): string | undefined {
  const { recentActions, nextActionTimes } = old.schedule.info;
  const [lastAt, nextAt] = [recentActions.at(-1)?.scheduledAt.getTime(), nextActionTimes[0]?.getTime()];
  if (!lastAt || !nextAt || !firstAt || old.paused || wanted.paused) return undefined;
  const { tool, job } = wanted;
  if (!hasDatedRuns(tool, job)) return undefined;

  const runAt = (time: number, { job: { runDateZone: zone = 'UTC' } }: WantedJob) => ({
    dates: datesAt(tool, { ...job, runDateZone: zone }, time),
    clock: DateTime.fromMillis(time, { zone }).toFormat("yyyy-MM-dd'T'HH:mm:ss"),
  });
  const [last, next, first] = [runAt(lastAt, old), runAt(nextAt, old), runAt(firstAt, wanted)];
  if (next.dates === last.dates || next.dates === first.dates) return undefined;
  if (first.clock > next.clock) {
    const remedy = `Apply the file after that run, or load its date with decant job --exec ${old.name} -- --run-date ${next.clock}.`;
    return `Its new times would skip the run of ${next.clock}, and go on at ${first.clock}. ${remedy}`;
  }
  if (first.dates !== last.dates || !partsOf(tool, job).some(addsRowsAgain)) return undefined;
  return `At ${first.clock}, its new times would add the rows of ${last.clock} again. Apply the file after that time.`;
}

function addsRowsAgain({ kind, job }: JobPart): boolean {
  const { destination } = STEP_SCHEMAS[kind].parse(job) as { destination: { ifExists?: string; mode?: string } };
  return kind !== 'verify' && !job.incremental && (destination.ifExists === 'append' || destination.mode === 'insert');
}
