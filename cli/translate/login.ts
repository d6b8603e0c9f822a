import { parseJdbcUrl } from '../../databases/drivers';
import type { CommandLine } from '../parser/command-line';
import { parseProperties } from '../parser/java-text';
import { readLines } from '../parser/text-file';
import { usageError } from '../usage-error';
import { refuseOtherClasses } from './connector';
import type { PasswordSource } from './password';

export interface TypedLogin {
  /** As typed, plus the settings of any --connection-param-file. It may hold secrets. */
  url: string;
  username?: string;
  password: PasswordSource;
}

/** A parameter file beats the flags, and the flags beat the URL. */
export function readLogin(line: CommandLine): TypedLogin {
  const typed = line.get('connect')?.trim();
  if (!typed) throw usageError('--connect is required, as in --connect jdbc:mysql://host:3306/database.');
  const file = line.get('connection-param-file');
  const { user, password, ...parameters } = Object.fromEntries(
    parseProperties(file === undefined ? [] : readLines(file, `the --connection-param-file ${file}`)),
  );
  const url = withParameters(typed, parameters);
  const inUrl = parseJdbcUrl(url);
  refuseOtherClasses(line);

  const source = readPasswordFlags(line) ?? { kind: 'text', text: inUrl.password ?? '' };
  return {
    url,
    username: user ?? line.get('username') ?? inUrl.username,
    password: password === undefined ? source : { kind: 'text', text: password },
  };
}

function withParameters(url: string, parameters: Record<string, string>): string {
  const pairs = Object.entries(parameters).map((pair) => pair.map(encodeURIComponent).join('='));
  return pairs.length === 0 ? url : `${url}${url.includes('?') ? '&' : '?'}${pairs.join('&')}`;
}

function readPasswordFlags(line: CommandLine): PasswordSource | undefined {
  line.refuseTogether('password-file', 'password');
  line.refuseTogether('password-file', 'P');
  const path = line.get('password-file');
  if (path !== undefined) return { kind: 'file', path };
  if (line.has('P')) return { kind: 'prompt' };
  const text = line.get('password');
  if (text === undefined) return undefined;
  line.warnings.push('Other users of this machine can see --password. Prefer --password-file or -P.');
  return { kind: 'text', text };
}
