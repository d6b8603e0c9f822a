import { parseImportAllJob } from '../../job/import-all-job';
import { type ImportAllPlan, type ImportAllResult, tableJob } from '../../job/import-all-steps';
import { parseImportJob } from '../../job/import-job';
import { formatBytes, formatCount } from '../../job/units';
import { nameFlags } from '../flags/name-flags';
import { log } from '../output/log';
import { describeTransferred, reportAltered } from '../output/report';
import { tablePaths } from '../run/own-worker';
import { type ImportAllLine, parseImportAllLine } from '../translate/import-line';
import { withRunDate } from '../translate/shared-flags';
import { runTransferCommand } from './transfer';

export const runImportAll = (args: string[]): Promise<void> => runImportAllLine(parseImportAllLine(args));

export async function runImportAllLine(undated: ImportAllLine): Promise<void> {
  const line = withRunDate(undated);
  const checkedJob = parseImportAllJob(line.job);
  // Where Hive would put a new table tells which file system its database is on.
  const newTable = parseImportJob(tableJob(checkedJob, 'decant_new_table'));
  await runTransferCommand<ImportAllResult, ImportAllPlan>({
    line,
    checkedJob,
    dir: checkedJob.destination.dir ?? (() => tablePaths(newTable, line.hive)),
    name: 'import-all',
    workflowType: 'ImportAllWorkflow',
    beginning: 'Beginning import of all tables.',
    failure: 'Import failed',
    withFlags,
    async preview(access, signal) {
      const { checkImportAll, planTables } = await import('../../transfer/import/plan-tables.js');
      return planTables(access, await checkImportAll(access, line.job), signal);
    },
    reportPlan: (plan) => reportPlan(plan, checkedJob.parallelism),
    reportResult,
  });
}

function withFlags(message: string): string {
  return nameFlags(message, 'import-all-tables');
}

function reportPlan({ tables, estimatedRows, warnings }: ImportAllPlan, budget: number): string {
  const width = Math.max(0, ...tables.map(({ table }) => table.length));
  return [
    `Tables: ${tables.length}, for about ${formatCount(estimatedRows)} rows`,
    ...tables.map(({ table, connections }) => `  ${table.padEnd(width)}  -m ${Math.min(connections, budget)}`),
    ...warnings.map((warning) => `Warning: ${warning}`),
  ].join('\n');
}

function reportResult({ tables, bytes, altered }: ImportAllResult): void {
  reportAltered(altered);
  for (const outcome of tables) {
    // A line for each table has Sqoop's own words, which scripts look for.
    if ('error' in outcome) log('ERROR', `${outcome.table}: ${withFlags(outcome.error)}`);
    else if (outcome.earlier) log('WARN', `${outcome.table}: Not added again: the last, unfinished run imported it.`);
    else log('INFO', `${outcome.table}: ${formatBytes(outcome.bytes)}. Retrieved ${outcome.rows} records.`);
  }
  log('INFO', describeTransferred(bytes));
}
