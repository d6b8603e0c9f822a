import type { ExportMode } from '../../job/export-job';
import type { FlagName } from '../flags/flag-table';
import type { CommandLine } from '../parser/command-line';
import { usageError } from '../usage-error';
import { type Connector, connectorOf } from './connector';

/** Arguments of mysqldump that change no value, no row and nothing about security. */
const HARMLESS = [
  /^--default-character-set=utf-?8(mb[34])?$/i,
  /^--(max-allowed-packet|net-buffer-length|set-gtid-purged|column-statistics)(=\w+)?$/,
  /^--(skip-)?(add-locks|column-statistics|comments|compress|lock-tables|quick|triggers)(=\w+)?$/,
  /^(--single-transaction|--no-tablespaces|--tz-utc|--verbose|-[Cqv])$/,
];

export type Direct = Connector['direct'];

/** What `--direct` means for this import, if anything. It also settles the arguments after `--`, which are mysqldump's. */
export function readDirectImport(line: CommandLine): Direct {
  const direct = readDirect(line, connectorOf(line).direct?.unlessImportHas ?? []);
  if (direct?.spelling === 'mysqldump') checkDumpOptions(line.extra);
  else if (line.extra.length > 0) line.warnings.push('The arguments after "--" are ignored. Only --direct reads them.');
  return direct;
}

/** Sqoop's direct export neither updates nor calls, and knows no dialect. */
export function readDirectExport(line: CommandLine, mode: ExportMode | undefined): Direct {
  if (line.extra.length > 0) line.warnings.push('The arguments after "--" are ignored, as in Sqoop.');
  return line.has('dialect') ? undefined : readDirect(line, mode === 'update' ? ['update-key'] : ['call']);
}

function readDirect(line: CommandLine, obstacles: FlagName[]): Direct {
  const { direct } = connectorOf(line);
  const hasDirectManager = line.get('connection-manager')?.includes('.Direct');
  const otherConnector = hasDirectManager ? [] : (['connection-manager', 'driver'] as const);
  const obstacle = [...otherConnector, ...obstacles].find((name) => line.has(name));
  // Sqoop's direct import from PostgreSQL writes text, whatever type of file was asked for.
  const isAsInSqoop = direct?.spelling !== 'postgres' || !obstacle?.startsWith('as-');
  if (obstacle) line.ignore(['direct'], `is ignored beside --${obstacle}${isAsInSqoop ? ', as in Sqoop' : ''}.`);
  const isDirect = !obstacle && (line.has('direct') || (hasDirectManager && direct?.isImpliedByManager));
  if (!isDirect || direct?.spelling !== 'postgres') {
    line.ignore(['boolean-true-string', 'boolean-false-string'], "is ignored. Only PostgreSQL's --direct reads it.");
  }
  return isDirect ? direct : undefined;
}

function checkDumpOptions(tokens: string[]): void {
  for (const [index, token] of tokens.entries()) {
    const next = tokens[index + 1];
    if (token.startsWith('-')) checkDumpOption(next === undefined || next.startsWith('-') ? token : `${token}=${next}`);
    else if (!tokens[index - 1]?.startsWith('-')) checkDumpOption(token);
  }
}

function checkDumpOption(option: string): void {
  if (HARMLESS.some((pattern) => pattern.test(option.replaceAll('_', '-')))) return;
  const name = /^(--password|--[a-z_-]+|-[A-Za-z])/.exec(option)?.[0] ?? 'An argument';
  throw usageError(`${name} after "--" could change what mysqldump writes, and Decant does not honour it. Remove it.`);
}
