import { DecantError, messageOf } from '../../job/errors';
import { type ImportAllJob, parseImportAllJob } from '../../job/import-all-job';
import { nameFlags } from '../flags/name-flags';
import { CommandLine } from '../parser/command-line';
import { usageError } from '../usage-error';
import { readNames } from './connector';
import { type ImportLine, parseImportLine } from './import-line';
import { flagsIn, toArguments, without } from './job-flags';
import { minimal } from './transfer-line';

export type ImportAllLine = Omit<ImportLine, 'job'> & { job: ImportAllJob };

const TOOL = 'import-all-tables';

/** Reads the line as the import of one table, so that a flag means the same in both tools, and takes the table out. */
export function parseImportAllLine(args: string[]): ImportAllLine | 'help' {
  const line = new CommandLine(TOOL, args);
  if (line.has('help')) return 'help';
  line.applyDispositions();
  if (line.has('hive-import') && line.has('delete-target-dir')) {
    throw usageError('--delete-target-dir replaces no Hive table. Give --hive-overwrite, or leave it out to add rows.');
  }
  const parent = line.get('warehouse-dir') ?? '.';
  if (parent === '') throw usageError('--warehouse-dir is empty. Name a directory.');

  const flags = without(flagsIn(line, TOOL), ['exclude-tables', 'warehouse-dir']);
  // Sqoop only stages a Hive import there, and Decant has no need to.
  const dir = !line.has('hive-import') && { 'target-dir': [parent] };
  const ofOneTable = toArguments({ ...flags, ...dir, table: ['table'] }, 'import', line.extra);
  try {
    const { job: one, warnings, ...rest } = parseImportLine(ofOneTable) as ImportLine;
    const source = { ...one.source, table: undefined, exclude: readNames(line, 'exclude-tables') };
    const { hive } = one.destination;
    const destination = { ...one.destination, hive: hive && { ...hive, table: undefined } };
    const job = minimal({ ...one, source, destination }) as ImportAllJob;
    parseImportAllJob(job);
    return { ...rest, job, warnings: [...line.warnings, ...warnings] };
  } catch (error) {
    if (!(error instanceof DecantError)) throw error;
    throw usageError(nameFlags(messageOf(error), TOOL).replaceAll('--target-dir', '--warehouse-dir'));
  }
}
