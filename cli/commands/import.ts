import { messageOf } from '../../job/errors';
import { parseImportJob } from '../../job/import-job';
import type { ImportPlan, ImportResult } from '../../job/result';
import { interruption } from '../exit';
import { nameFlags } from '../flags/name-flags';
import { reportCursor, reportImport, reportPlan, withRowsLeft } from '../output/import-report';
import { log } from '../output/log';
import { accessOf, ownWorkerConfig, requireHive, tablePaths } from '../run/own-worker';
import { withNameHint } from '../translate/connector';
import { requireHBase } from '../translate/hbase';
import { type ImportLine, parseCreateHiveTableLine, parseImportLine } from '../translate/import-line';
import { withRunDate } from '../translate/shared-flags';
import { runTransferCommand } from './transfer';

export const runImport = (args: string[]): Promise<void> => runImportLine(parseImportLine(args));

export async function runImportLine(undated: ImportLine): Promise<void> {
  const line = withRunDate(undated);
  const { job } = line;
  const { table } = job.source;
  const checkedJob = parseImportJob(job);
  if (job.destination.hbase) requireHBase(line);
  await runTransferCommand<ImportResult, ImportPlan>({
    line,
    checkedJob,
    dir: job.destination.hive ? () => tablePaths(checkedJob, line.hive) : (job.destination.dir ?? []),
    name: `import-${table ?? 'query'}`,
    workflowType: 'ImportWorkflow',
    beginning: table === undefined ? 'Beginning query import.' : `Beginning import of ${table}`,
    failure: 'Import failed',
    withFlags: (message) => nameFlags(message, 'import'),
    table,
    preview: async (access, signal) =>
      (await import('../../transfer/import/check.js')).previewImport(access, job, signal),
    reportPlan,
    reportResult(result) {
      reportImport(result);
      reportCursor(job, result);
    },
  }).catch((error: unknown) => {
    throw job.destination.hbase && !line.run.dryRun ? new Error(withRowsLeft(messageOf(error))) : error;
  });
}

export async function runCreateHiveTable(args: string[]): Promise<void> {
  const line = parseCreateHiveTableLine(args);
  for (const warning of line.warnings) log('WARN', warning);
  try {
    const config = { ...(await ownWorkerConfig(line.login, [], line.hadoop)), hive: requireHive(line.hive) };
    const { createImportTable } = await import('../../transfer/import/check.js');
    const access = await accessOf({ config, hadoop: line.hadoop });
    const { table, created } = await createImportTable(access, parseImportJob(line.job), interruption());
    log('INFO', created ? `Created ${table}.` : `${table} already exists, and is unchanged.`);
  } catch (error) {
    const message = nameFlags(messageOf(error), 'import');
    throw new Error(`Create failed: ${withNameHint(message, line.login.url, line.job.source.table)}`);
  }
}
