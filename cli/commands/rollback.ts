import { messageOf } from '../../job/errors';
import { rollBack } from '../../transfer/export/swap';
import { interruption } from '../exit';
import { nameFlags } from '../flags/name-flags';
import { log } from '../output/log';
import { serverLogin } from '../translate/login';
import { parseRollbackLine } from '../translate/tool-lines';

export async function runRollback(args: string[]): Promise<void> {
  try {
    const line = parseRollbackLine(args);
    const { schema, table, allowReadOnly } = line.job;
    const warn = (notice: string): void => log('WARN', notice);
    line.warnings.forEach(warn);
    await rollBack({ ...(await serverLogin(line)), allowReadOnly }, { schema, table }, interruption(), warn);
    log('INFO', `Rolled back ${table}.`);
  } catch (error) {
    // The table is at fault in an export's terms, so an export's flags are the ones to name.
    throw new Error(`Rollback failed: ${nameFlags(messageOf(error), 'export')}`);
  }
}
