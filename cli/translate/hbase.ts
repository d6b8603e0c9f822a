import type { HBaseTable } from '../../job/hbase';
import type { ImportJob } from '../../job/import-job';
import { HBASE } from '../../lake/registry';
import type { HadoopConfig } from '../../stores/hadoop/config';
import type { HBaseConfig } from '../../workers/config/config';
import { type FlagName, flagsIn, PROPERTIES } from '../flags/flag-table';
import type { CommandLine } from '../parser/command-line';
import { flagError, usageError } from '../usage-error';
import { readNames } from './connector';
import type { RunOptions } from './shared-flags';

const TRANSFORMER = 'sqoop.hbase.insert.put.transformer.class';
const NOT_WITH_HBASE = ['hive-import', 'hcatalog-table', 'as-parquetfile', 'as-avrodatafile', 'direct'] as const;
const FILE_FLAGS = ['target-dir', 'warehouse-dir', 'delete-target-dir', 'compress', 'compression-codec'] as const;

/** The gateway that the line or the environment names. */
export function readHBaseLogin(line: CommandLine): HBaseConfig | undefined {
  const passwordIn = (url: string): string | undefined => HBASE.parseUrl(url, 'hbase.url').password;
  const typed = line.get('hbase-url');
  // A saved job keeps its flags in Temporal.
  if (typed && passwordIn(typed)) {
    throw flagError('--hbase-url', 'must not hold a password. Put it in DECANT_HBASE_PASSWORD.');
  }
  const url = typed ?? process.env.DECANT_HBASE_URL;
  return url ? { url, password: passwordIn(url) ?? process.env.DECANT_HBASE_PASSWORD } : undefined;
}

/** A line needs no gateway to be valid, and needs one only to run on the command's own worker. */
export function requireHBase({ hbase, run }: { hbase?: HBaseConfig; run: RunOptions }): void {
  if (!hbase && !run.taskQueue && !run.printJob) {
    throw usageError(
      "Give --hbase-url or set DECANT_HBASE_URL to the address of HBase's REST gateway, such as http://host:8080.",
    );
  }
}

export function readHBaseDestination(
  line: CommandLine,
  properties: HadoopConfig,
): ImportJob['destination'] | undefined {
  const table = readTable(line, NOT_WITH_HBASE, [...FILE_FLAGS, ...flagsIn('output')]);
  if (!table) return undefined;
  if (!/^$|\.ToStringPutTransformer$/.test(properties[TRANSFORMER] ?? '')) {
    throw usageError(`The property ${TRANSFORMER} is not supported, since Decant runs no Java. Remove it.`);
  }
  const keyCells = properties[PROPERTIES['destination.hbase.keyCells'].key]?.toLowerCase() === 'true' || undefined;
  return { hbase: { ...table, create: line.isOn('hbase-create-table'), keyCells } };
}

export function readHBaseSource(line: CommandLine): HBaseTable | undefined {
  const ignored = ['header', 'encoding', 'direct', ...flagsIn('exportInput'), ...flagsIn('exportOutput')] as const;
  return readTable(line, ['export-dir', 'hcatalog-table'], ignored);
}

function readTable(
  line: CommandLine,
  refused: readonly FlagName[],
  ignored: readonly FlagName[],
): HBaseTable | undefined {
  const table = line.get('hbase-table');
  const family = line.get('column-family');
  line.refuseWithout('column-family', 'hbase-table');
  line.refuseWithout('hbase-bulkload', 'hbase-table');
  line.refuseWithout('hbase-table', 'column-family');
  if (table === undefined || family === undefined) {
    line.ignore(['hbase-row-key', 'hbase-create-table'], 'is ignored. It has no effect without --hbase-table.');
    return undefined;
  }
  for (const flag of refused) line.refuseTogether('hbase-table', flag);
  line.ignore(ignored, 'is ignored. It applies to files, and not to HBase.');
  return { table, family, rowKey: readNames(line, 'hbase-row-key') };
}
