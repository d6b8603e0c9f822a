import { adoptStaging, refuseRows } from '../../databases/mysql/export/staging';
import type { ProbedTarget } from '../../databases/mysql/export/target/probe-target';
import type { ExportPlan } from '../../job/export-result';
import type { Access } from '../../lake/access';
import { probeHiveSource } from '../../lake/hive/export/probe';
import { checkSize } from './check-size';
import { withDestination } from './destination';
import { checkExport, type Survey, survey } from './survey';

/** Probes and plans, and changes nothing. */
export async function previewExport(access: Access, input: unknown, signal: AbortSignal): Promise<ExportPlan> {
  const job = await checkExport(access, input);
  const { stagingTable, clearStagingTable } = job.destination;
  const ofHive = job.source.hive && (await probeHiveSource(access, job, signal));
  return withDestination(access, { job }, signal, async (session) => {
    const found: ProbedTarget & Partial<Survey> = ofHive ?? (await survey(access, { job }, session, signal));
    const { target, splits, files, bytes, warnings } = found;
    if (splits) await checkSize(access, job, session, { target, splits }, signal);
    if (stagingTable) await adoptStaging(session, target, stagingTable);
    if (stagingTable && !clearStagingTable) await refuseRows(session, stagingTable);
    return {
      files,
      bytes,
      warnings,
      columns: target.columns,
      splitCount: splits?.length,
      publishMethod: target.method,
    };
  });
}
