import { DecantError, messageOf } from '../../job/errors';
import { parseImportJob } from '../../job/import-job';
import type { VerifyResult } from '../../job/job-kinds';
import { DIFFERENCES, describeMismatch, describeTally, type Verdict } from '../../job/proof';
import { formatCount } from '../../job/units';
import { verifyImport } from '../../transfer/verify/verify';
import { ConfiguredAccess } from '../../workers/config/access';
import { reword, withFacts, withFlagOfField } from '../command-error';
import { interruptionOrTimeout } from '../exit';
import { nameFlags } from '../flags/tools';
import { log } from '../output/log';
import { reportAltered } from '../output/report';
import { CommandLine } from '../parser/command-line';
import { catalogConfig, ownWorkerConfig } from '../run/own-worker';
import { withNameHint } from '../translate/connector';
import { type ImportLine, parseVerifyLine } from '../translate/import-line';
import { withRunDate } from '../translate/shared-flags';
import { usageError } from '../usage-error';

const HELP = `Usage: decant verify <the flags of an import>

Compares the import's directory or Iceberg table with what its table or query holds now, and changes nothing.
Exits with 1 if they differ, and shows the first keys that are missing, extra, doubled or changed.
With --json it prints the result as JSON. With --task-queue, a worker compares them.
Run decant import --help for the other flags.`;

const withFlags = (message: string): string => nameFlags(message, 'import');

export async function runVerify(args: string[]): Promise<void> {
  if (new CommandLine('import', args).has('help')) return console.log(HELP);
  return runVerifyLine(parseVerifyLine(args));
}

/** Needs Temporal only for the workers of a queue, or so that a saved job has the run in its history. */
export async function runVerifyLine(undated: ImportLine): Promise<void> {
  const line = withRunDate(undated);
  const { job, run } = line;
  if (run.dryRun) throw usageError('verify changes nothing. Leave out --dry-run.');
  if (!run.taskQueue && !run.savedJob && !run.printJob) return verifyHere(line);
  const { importReach } = await import('./transfer.js');
  const { runTransferCommand } = await import('../run/transfer-command.js');
  const { table } = job.source;
  await runTransferCommand<VerifyResult, never>({
    ...importReach(line),
    name: `verify-${table ?? 'query'}`,
    workflowType: 'VerifyWorkflow',
    beginning: `Beginning verify of ${table ?? 'the query'}`,
    failure: 'Verify failed',
    withFlags,
    table,
    reportResult(result) {
      reportAltered(result, table);
      if (!run.json) console.log(describeVerdict(result));
    },
  });
}

async function verifyHere({ job, login, hadoop, iceberg, run, warnings }: ImportLine): Promise<void> {
  const { dir } = job.destination;
  for (const warning of warnings) log('WARN', warning);

  let verdict: Verdict;
  try {
    const config = await ownWorkerConfig(login, dir === undefined ? [] : [dir], hadoop);
    const catalog = job.destination.iceberg && (await catalogConfig(iceberg, hadoop));
    const access = new ConfiguredAccess({ ...config, ...catalog }, hadoop);
    verdict = await verifyImport(access, parseImportJob(job), interruptionOrTimeout(job));
  } catch (error) {
    const message = withNameHint(withFlags(messageOf(error)), login, job.source.table);
    throw reword(withFlagOfField(error, withFlags), `Verify failed: ${message}`);
  }
  reportAltered(verdict, job.source.table);
  if (verdict.badRows) log('WARN', `Bad rows left out of the comparison: ${formatCount(verdict.badRows)}`);
  if (!run.json) console.log(describeVerdict(verdict));
  if (!verdict.matches) {
    throw withFacts(new DecantError('Mismatch', `Verify failed: ${describeMismatch(verdict)}`), { result: verdict });
  }
  if (run.json) console.log(JSON.stringify(verdict));
}

function describeVerdict({ dir, matches, source, files, differences, isComplete, addedColumns }: Verdict): string {
  const where = isComplete ? 'the files that have them' : 'a sample of the rows that have them';
  const note = addedColumns
    ? `\nOlder files lack the columns ${addedColumns.join(', ')}, which were compared in ${where}.`
    : '';
  if (matches) return `${dir} matches its source: ${describeTally(source)}${note}`;
  const lists = DIFFERENCES.flatMap((kind) => {
    const { count, keys } = differences[kind];
    return count === 0 ? [] : [`Keys ${kind}: ${formatCount(count)}`, ...keys.map((key) => `  ${key}`)];
  });
  return [
    `${dir} differs from its source.`,
    `Source: ${describeTally(source)}`,
    `Files:  ${describeTally(files)}`,
    ...lists,
    ...(isComplete ? [] : ['There are more differences: these are from a sample of the keys.']),
  ].join('\n');
}
