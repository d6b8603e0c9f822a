import type { ExportJob } from '../../job/export-job';
import type { CommandLine } from '../parser/command-line';
import { usageError } from '../usage-error';
import { readPartition, readTable } from './hive-destination';

const COMPANIONS = [
  ['hcatalog-database', 'hcatalog-table'],
  ['hcatalog-partition-keys', 'hcatalog-table'],
  ['hcatalog-partition-values', 'hcatalog-table'],
  ['hive-database', 'hive-table'],
] as const;

/** The Hive table that an export reads, if the line names one. */
export function readHiveSource(line: CommandLine): ExportJob['source']['hive'] {
  line.refuseTogether('hcatalog-table', 'hive-table');
  const family = (['hcatalog', 'hive'] as const).find((each) => line.has(`${each}-table`));
  if (!family) {
    for (const flag of [...COMPANIONS.map(([each]) => each), 'hive-partition-key', 'hive-partition-value'] as const) {
      if (line.has(flag))
        line.warnings.push(`--${flag} is ignored. It has no effect without --hcatalog-table or --hive-table.`);
    }
    return undefined;
  }
  line.refuseTogether(`${family}-table`, 'export-dir');
  // To pass over one of these would export other rows than the line means.
  for (const [flag, needed] of COMPANIONS) {
    if (line.has(flag) && !line.has(needed)) throw usageError(`--${flag} needs --${needed}.`);
  }
  line.refuseTogether('hcatalog-partition-keys', 'hive-partition-key');
  const { partition, partitionBy } = readPartition(line, line.has('hcatalog-partition-keys'));
  if (partitionBy) throw usageError(`The partition key ${partitionBy[0]} has no value. Give one for each key.`);
  return { ...readTable(line, family), partition };
}
