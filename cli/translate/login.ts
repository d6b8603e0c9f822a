import { createReadStream, existsSync } from 'node:fs';
import { createInterface } from 'node:readline';
import type { Login } from '../../databases/database';
import { type BridgeSettings, loginOf, parseJdbcUrl } from '../../databases/drivers';
import { DecantError, messageOf } from '../../job/errors';
import type { HadoopConfig } from '../../stores/hadoop/config';
import { locationUrl, resolveLocation } from '../../stores/location';
import { openStore } from '../../stores/open-store';
import type { CommandLine } from '../parser/command-line';
import { parseProperties } from '../parser/java-text';
import { decodeText, readLines } from '../parser/options-file';
import { flagError, usageError } from '../usage-error';
import { readBridge } from './bridge';
import { refuseOtherClasses } from './connector';

export interface TypedLogin {
  /** As typed, plus the settings of any --connection-param-file. It may hold secrets. */
  url: string;
  /** With a JDBC driver, that file's settings are here instead. */
  bridge?: BridgeSettings;
  username?: string;
  password: PasswordSource;
  /** Where the key for --mask is. */
  mask?: { keyFile: string } | { keyEnv: string };
}

/** A parameter file beats the flags, and the flags beat the URL. */
export function readLogin(line: CommandLine): TypedLogin {
  const typed = line.get('connect')?.trim();
  if (!typed) throw flagError('--connect', 'is required, as in --connect jdbc:mysql://host:3306/database.');
  const file = line.get('connection-param-file');
  const { user, password, ...parameters } = Object.fromEntries(
    parseProperties(file === undefined ? [] : readLines(file, `the --connection-param-file ${file}`)),
  );
  const chosen = readBridge(line);
  const bridge = chosen && { ...chosen, properties: parameters };
  const url = bridge ? typed : withParameters(typed, parameters);
  const inUrl = parseJdbcUrl(url, undefined, bridge);
  // Lines have always had these for nothing, so they earn no warning.
  if (!bridge)
    for (const flag of ['-libjars', '--fetch-size']) line.ignored[flag] = 'It applies to JDBC drivers alone.';
  refuseOtherClasses(line);

  const source = readPasswordFlags(line) ?? { kind: 'text', text: inUrl.password ?? '' };
  return {
    url,
    bridge,
    username: user ?? line.get('username') ?? inUrl.username,
    password: password === undefined ? source : { kind: 'text', text: password },
    mask: line.has('mask') ? findMaskKey(line) : undefined,
  };
}

function findMaskKey(line: CommandLine): TypedLogin['mask'] {
  const keyFile = line.get('mask-key-file');
  if (keyFile !== undefined) return { keyFile };
  return process.env.DECANT_MASK_KEY === undefined ? undefined : { keyEnv: 'DECANT_MASK_KEY' };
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

export type PasswordSource = { kind: 'text'; text: string } | { kind: 'prompt' } | { kind: 'file'; path: string };

const MAX_FILE_BYTES = 64 * 1024;

export async function readPassword(source: PasswordSource, hadoop: HadoopConfig): Promise<string> {
  if (source.kind === 'text') return source.text;
  if (source.kind === 'prompt') return prompt();
  const bytes = await readPasswordFile(source.path, hadoop);
  return decodeText(bytes, 'the --password-file').replace(/\r?\n$/, '');
}

async function readPasswordFile(path: string, hadoop: HadoopConfig): Promise<Buffer> {
  try {
    // A plain stream also reads a pipe, as in --password-file <(vault read ...).
    if (existsSync(path)) return await collect(createReadStream(path));
    const location = resolveLocation(path, hadoop);
    const store = openStore(location, hadoop);
    if (await store.stat(location.path)) return await collect(store.read(location.path));
    throw new DecantError('NotFound', `There is no ${locationUrl(location)}. Check the path.`);
  } catch (error) {
    const code = error instanceof DecantError ? error.code : 'InvalidJob';
    throw new DecantError(code, `Cannot read the --password-file. ${messageOf(error)}`);
  }
}

async function collect(stream: AsyncIterable<Buffer>): Promise<Buffer> {
  let bytes = Buffer.alloc(0);
  for await (const chunk of stream) {
    bytes = Buffer.concat([bytes, chunk]);
    if (bytes.length > MAX_FILE_BYTES) throw usageError('It is over 64 KiB. Name a file that holds only the password.');
  }
  return bytes;
}

async function prompt(): Promise<string> {
  const terminal = process.stdin.isTTY === true;
  // With no output stream, readline edits the line without showing it.
  const lines = createInterface({ input: process.stdin, terminal, historySize: 0 });
  // Raw mode turns Ctrl-C into a key, so it has to be made a signal again.
  lines.on('SIGINT', () => {
    lines.close();
    process.kill(process.pid, 'SIGINT');
  });
  if (terminal) process.stderr.write('Enter password: ');
  try {
    for await (const line of lines) return line;
    throw usageError('-P got no password. Type one, pipe one in, or use --password-file.');
  } finally {
    lines.close();
    if (terminal) process.stderr.write('\n');
  }
}

/** Reads or asks for the password. */
export async function serverLogin({ login, hadoop }: { login: TypedLogin; hadoop: HadoopConfig }): Promise<Login> {
  const { url, bridge, username } = login;
  return loginOf({ url, ...bridge, username, password: await readPassword(login.password, hadoop) });
}
