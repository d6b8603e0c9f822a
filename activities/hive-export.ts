import type { HiveExportActivities } from '../job/hive-source';
import { probeHiveSource } from '../lake/hive/export/probe';
import { dropScratch, fillScratch } from '../lake/hive/export/scratch';
import type { WorkerContext } from '../transfer/worker-context';
import { activity, openingActivity } from './activity';

export function createHiveExportActivities({ access }: WorkerContext): HiveExportActivities {
  return {
    decantProbeHiveSource: openingActivity(async (signal, { job }) => {
      const { selection, warnings } = await probeHiveSource(access, job, signal);
      return { selection, warnings };
    }),
    decantFillScratch: activity((signal, run, selection) => fillScratch(access, run, selection, signal)),
    decantDropScratch: activity((signal, run, selection) => dropScratch(access, run, selection, signal)),
  };
}
