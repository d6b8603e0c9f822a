import { messageOf } from '../../job/errors';
import { parseImportJob } from '../../job/import-job';
import { nameFlags } from '../flags/name-flags';
import { toolHelp } from '../output/help';
import { log } from '../output/log';
import { parseCreateHiveTableLine } from '../translate/import-line';
import { requireHive } from './hive-access';
import { interruption } from './interruption';
import { ownWorkerConfig } from './own-worker-config';

export async function runCreateHiveTable(args: string[]): Promise<void> {
  const line = parseCreateHiveTableLine(args);
  if (line === 'help') return console.log(toolHelp('create-hive-table'));
  for (const warning of line.warnings) log('WARN', warning);
  try {
    const config = { ...(await ownWorkerConfig(line.login, [], line.hadoop)), hive: requireHive(line.hive) };
    const { ConfiguredAccess } = await import('../../workers/config/access.js');
    const { createImportTable } = await import('../../transfer/import/check.js');
    const access = new ConfiguredAccess(config, line.hadoop);
    const { table, created } = await createImportTable(access, parseImportJob(line.job), interruption());
    log('INFO', created ? `Created ${table}.` : `${table} already exists, and is unchanged.`);
  } catch (error) {
    throw new Error(`Create failed: ${nameFlags(messageOf(error), 'import')}`);
  }
}
