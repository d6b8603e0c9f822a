import { messageOf } from '../../job/errors';
import { parseImportJob } from '../../job/import-job';
import { describeTally } from '../../job/proof';
import { formatCount } from '../../job/units';
import { KINDS } from '../../transfer/verify/differences';
import { type Verdict, verifyImport } from '../../transfer/verify/verify';
import { ConfiguredAccess } from '../../workers/config/access';
import { reword } from '../command-error';
import { interruptionOrTimeout } from '../exit';
import { nameFlags } from '../flags/tools';
import { log } from '../output/log';
import { reportAltered } from '../output/report';
import { CommandLine } from '../parser/command-line';
import { catalogConfig, ownWorkerConfig } from '../run/own-worker';
import { withNameHint } from '../translate/connector';
import { parseImportLine } from '../translate/import-line';
import { withRunDate } from '../translate/shared-flags';
import { usageError } from '../usage-error';

const HELP = `Usage: decant verify <the flags of an import>

Compares the import's directory or Iceberg table with what its table or query holds now, and changes nothing.
Exits with 1 if they differ, and shows the first keys that are missing, extra, doubled or changed.
With --json it prints the result as JSON. Run decant import --help for the other flags.`;

export async function runVerify(args: string[]): Promise<void> {
  if (new CommandLine('import', args).has('help')) return console.log(HELP);
  const { job, login, hadoop, iceberg, run, warnings } = withRunDate(parseImportLine(args));
  const { dir, hive, hbase } = job.destination;
  if (hive || hbase) throw usageError('verify compares a directory or an Iceberg table, not a Hive or HBase table.');
  if (run.taskQueue) throw usageError('verify reads from this machine. Give it a login in place of --task-queue.');
  if (run.dryRun || run.printJob) throw usageError('verify changes nothing. Leave out --dry-run and --print-job.');
  if (job.incremental) warnings.push('All of the source is compared, whatever --last-value says.');
  for (const warning of warnings) log('WARN', warning);

  let verdict: Verdict;
  try {
    const config = await ownWorkerConfig(login, dir === undefined ? [] : [dir], hadoop);
    const catalog = job.destination.iceberg && (await catalogConfig(iceberg, hadoop));
    const access = new ConfiguredAccess({ ...config, ...catalog }, hadoop);
    verdict = await verifyImport(access, parseImportJob(job), interruptionOrTimeout(job));
  } catch (error) {
    const message = nameFlags(messageOf(error), 'import');
    throw reword(error, `Verify failed: ${withNameHint(message, login, job.source.table)}`);
  }
  reportAltered(verdict, job.source.table);
  console.log(run.json ? JSON.stringify(verdict) : describeVerdict(verdict));
  if (!verdict.matches) process.exitCode = 1;
}

function describeVerdict({ dir, matches, source, files, differences, isComplete, addedColumns }: Verdict): string {
  const where = isComplete ? 'the files that have them' : 'a sample of the rows that have them';
  const note = addedColumns
    ? `\nOlder files lack the columns ${addedColumns.join(', ')}, which were compared in ${where}.`
    : '';
  if (matches) return `${dir} matches its source: ${describeTally(source)}${note}`;
  const lists = KINDS.flatMap((kind) => {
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
