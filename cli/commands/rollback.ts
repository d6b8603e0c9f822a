import { parseJdbcUrl } from '../../databases/drivers';
import { rollBack } from '../../databases/mysql/export/roll-back';
import { messageOf } from '../../job/errors';
import { loadHadoopConfig } from '../../stores/hadoop/config';
import { nameFlags } from '../flags/name-flags';
import { toolHelp } from '../output/help';
import { log } from '../output/log';
import { CommandLine } from '../parser/command-line';
import { readLogin } from '../translate/login';
import { readPassword } from '../translate/password';
import { readName } from '../translate/transfer-line';
import { usageError } from '../usage-error';
import { interruption } from './interruption';

export async function runRollback(args: string[]): Promise<void> {
  const line = new CommandLine('rollback', args);
  if (line.has('help')) return console.log(toolHelp('rollback'));
  try {
    const { url, username, password } = readLogin(line);
    line.applyDispositions();
    const table = readName(line, 'table');
    if (!table) throw usageError('--table is required.');
    if (line.extra.length > 0) throw usageError('The arguments after "--" have no meaning here. Remove them.');
    for (const warning of line.warnings) log('WARN', warning);
    const login = { ...parseJdbcUrl(url), username, password: await readPassword(password, loadHadoopConfig()) };
    const allowReadOnly = line.has('allow-read-only');
    await rollBack(
      { ...login, allowReadOnly } as unknown as Parameters<typeof rollBack>[0],
      table,
      interruption(),
      (notice) => log('WARN', notice),
    );
    log('INFO', `Rolled back ${table}.`);
  } catch (error) {
    // The table is at fault in an export's terms, so an export's flags are the ones to name.
    throw new Error(`Rollback failed: ${nameFlags(messageOf(error), 'export')}`);
  }
}
