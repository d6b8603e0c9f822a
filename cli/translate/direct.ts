import type { ExportMode } from '../../job/export-job';
import type { CommandLine } from '../parser/command-line';
import { usageError } from '../usage-error';

/** Arguments of mysqldump that change no value, no row and nothing about security. */
const HARMLESS = [
  /^--default-character-set=utf-?8(mb[34])?$/i,
  /^--(max-allowed-packet|net-buffer-length|set-gtid-purged|column-statistics)(=\w+)?$/,
  /^--(skip-)?(add-locks|column-statistics|comments|compress|lock-tables|quick|triggers)(=\w+)?$/,
  /^(--single-transaction|--no-tablespaces|--tz-utc|--verbose|-[Cqv])$/,
];

/** Whether Sqoop would have run mysqldump for this line. It also settles the arguments after `--`, which are for that. */
export function usesMysqldump(line: CommandLine): boolean {
  const obstacle = (['columns', 'query', 'as-parquetfile', 'as-avrodatafile', 'hcatalog-table'] as const).find((name) =>
    line.has(name),
  );
  if (!isDirect(line, obstacle)) {
    if (line.extra.length > 0) line.warnings.push('The arguments after "--" are ignored. Only --direct reads them.');
    return false;
  }
  for (const [index, token] of line.extra.entries()) {
    const next = line.extra[index + 1];
    if (token.startsWith('-')) checkDumpOption(next === undefined || next.startsWith('-') ? token : `${token}=${next}`);
    else if (!line.extra[index - 1]?.startsWith('-')) checkDumpOption(token);
  }
  return true;
}

/** Whether Sqoop would have run mysqlimport for this line. That program neither updates nor calls, and knows no dialect. */
export function usesMysqlimport(line: CommandLine, mode: ExportMode | undefined): boolean {
  if (line.extra.length > 0) line.warnings.push('The arguments after "--" are ignored, as in Sqoop.');
  if (line.has('dialect')) return false;
  return isDirect(line, mode === 'update' ? 'update-key' : mode === 'call' ? 'call' : undefined);
}

function isDirect(line: CommandLine, obstacleOfTool: string | undefined): boolean {
  if (!line.has('direct')) return false;
  const obstacle = otherConnector(line) ?? obstacleOfTool;
  if (obstacle) line.warnings.push(`--direct is ignored beside --${obstacle}, as in Sqoop.`);
  return obstacle === undefined;
}

function otherConnector(line: CommandLine): string | undefined {
  const manager = line.get('connection-manager');
  if (manager === undefined && line.has('driver')) return 'driver';
  return manager === undefined || manager.endsWith('.DirectMySQLManager') ? undefined : 'connection-manager';
}

function checkDumpOption(option: string): void {
  if (HARMLESS.some((pattern) => pattern.test(option.replaceAll('_', '-')))) return;
  const name = /^(--password|--[a-z_-]+|-[A-Za-z])/.exec(option)?.[0] ?? 'An argument';
  throw usageError(`${name} after "--" could change what mysqldump writes, and Decant does not honour it. Remove it.`);
}
