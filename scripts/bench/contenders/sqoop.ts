import { execFileSync } from 'node:child_process';
import { mkdtempSync } from 'node:fs';
import { basename } from 'node:path';
import { backslashedQuotes, mysqldumpValues } from '../data/readers';
import { ROOT } from '../folders';
import type { Command } from '../measure/execute';
import type { Contender } from '../measure/race';
import { install } from './install';
import { exportFlags, importFlags } from './sqoop-flags';
import { type ExportTask, exportingPeer, type ImportTask, importingPeer } from './tasks';

/** Sqoop 1.4.7 on Hadoop's local runner, which spares it YARN's start-up. */
export function sqoop(
  tool: string,
  { connections, work }: Pick<ImportTask, 'connections' | 'work'>,
  flags: string[],
): Command {
  const home = install('sqoop');
  const scratch = `${work}/sqoop`;
  const java = {
    'log4j.configuration': `file:${ROOT}/scripts/services/log4j.properties`,
    // The defaults of --outdir and --bindir.
    'sqoop.src.dir': scratch,
    'test.build.data': scratch,
  };
  const hadoop = {
    'hadoop.tmp.dir': scratch,
    'mapreduce.jobtracker.staging.root.dir': scratch,
    'mapreduce.jobtracker.address': 'local',
    // The local runner would run one map at a time, and notice the job's end up to five seconds late.
    'mapreduce.local.map.tasks.maximum': connections,
    'mapreduce.client.completion.pollinterval': 20,
    'mapreduce.client.progressmonitor.pollinterval': 20,
    // As the HDFS service is set up.
    'dfs.replication': 1,
    'dfs.client.block.write.locateFollowingBlock.initial.delay.ms': 10,
    'dfs.client.block.write.locateFollowingBlock.retries': 11,
    // An export's INSERTs hold 100 rows by default, and --direct starts mysqlimport anew every 32 MB.
    'sqoop.export.records.per.statement': 1000,
    'sqoop.mysql.export.checkpoint.bytes': 0,
  };
  const define = (properties: object): string[] =>
    Object.entries(properties).map(([key, value]) => `-D${key}=${value}`);
  return {
    argv: [
      ...[`${home}/programs/bin/java`, '-cp', `${home}/lib/*`, ...define(java), 'org.apache.sqoop.Sqoop'],
      ...[tool, ...define(hadoop), ...flags],
    ],
    env: { PATH: `${home}/programs/bin:${process.env.PATH}` },
  };
}

/** Without these, a comma or line break would spoil its row. */
export const SQOOP_QUOTING = ['--optionally-enclosed-by', '"', '--escaped-by', '\\'];

/** Sqoop streams MySQL's rows by default. */
export function sqoopImport(task: ImportTask): Contender {
  const flags = [...importFlags(task), ...SQOOP_QUOTING];
  return importingPeer('Sqoop', task, backslashedQuotes, sqoop('import', task, flags));
}

/** With --mysql-delimiters, Sqoop copies mysqldump's output without parsing it. */
export function sqoopDirectImport(task: ImportTask): Contender {
  const flags = [...importFlags(task), '--direct', '--mysql-delimiters'];
  return importingPeer('Sqoop `--direct`', task, mysqldumpValues, sqoop('import', task, flags));
}

export function sqoopExport(task: ExportTask): Contender {
  return exportingPeer('Sqoop', task, sqoop('export', task, exportFlags(task)));
}

/**
 * Sqoop reads UTF-8 and sends mysqlimport Latin-1, with `?` for every other character, and no option changes that. So it is
 * given files in which each byte of the input is a character of its own, and sends those bytes.
 */
export function sqoopDirectExport(task: ExportTask): Contender {
  const dir = mkdtempSync(`${task.work}/latin-`);
  for (const file of task.files) {
    execFileSync('iconv', ['--from-code=latin1', '--to-code=utf8', `--output=${dir}/${basename(file)}`, file]);
  }
  return exportingPeer('Sqoop `--direct`', task, sqoop('export', task, [...exportFlags({ ...task, dir }), '--direct']));
}
