import { readFileSync } from 'node:fs';
import { messageOf } from '../../job/errors';
import { flagError, usageError } from '../usage-error';

/** Replaces each `--options-file PATH` with the arguments in that file, which may include the tool's name. */
export function expandOptionsFiles(argv: string[]): string[] {
  const expanded: string[][] = [];
  const tokens = argv.values();
  for (const token of tokens) {
    const match = /^--?options-file(?:=(.*))?$/s.exec(token);
    if (!match) {
      expanded.push([token]);
      continue;
    }
    const path = match[1] ?? tokens.next().value;
    if (!path || path.startsWith('--')) throw flagError('--options-file', 'needs the path of a file.');
    expanded.push(readOptions(path));
  }
  return expanded.flat();
}

function readOptions(path: string): string[] {
  const options: string[] = [];
  let unfinished: string | undefined;
  let lineNumber = 0;
  // The line itself may be a password.
  const malformed = (advice: string): Error => usageError(`Malformed option in ${path}, line ${lineNumber}. ${advice}`);

  for (const [index, untrimmed] of readLines(path, `the options file ${path}`).entries()) {
    const line = untrimmed.trim();
    if (line === '' || line.startsWith('#')) continue;
    lineNumber = index + 1;
    if (line.endsWith('\\')) {
      if (!unfinished && /^["']/.test(line)) throw malformed('A quoted value cannot continue. Remove its quotes.');
      unfinished = (unfinished ?? '') + line.slice(0, -1);
      continue;
    }
    const option = unquote((unfinished ?? '') + line);
    if (option === undefined) throw malformed('It has a quote at one end only. Put the whole value in quotes.');
    options.push(option);
    unfinished = undefined;
  }
  if (unfinished !== undefined) throw malformed('Nothing follows its final \\. Remove that, or quote the value.');
  return options;
}

/** Undefined for a quote at one end only, unless it closes a string that follows `=`, as in `a = 'b'`. */
function unquote(option: string): string | undefined {
  const quote = ['"', "'"].find((mark) => option.startsWith(mark) || option.endsWith(mark));
  if (!quote) return option;
  if (option.length === 1 || !option.endsWith(quote)) return undefined;
  if (option.startsWith(quote)) return option.slice(1, -1);
  return new RegExp(`=\\s*${quote}`).test(option.slice(0, -1)) ? option : undefined;
}

/** `subject` names the file in messages, as in "the options file x". */
export function readLines(path: string, subject: string): string[] {
  let bytes: Buffer;
  try {
    bytes = readFileSync(path);
  } catch (error) {
    throw usageError(`Cannot read ${subject} (${messageOf(error)}). Check the path.`);
  }
  return decodeText(bytes, subject).split(/\r\n?|\n/);
}

/** UTF-8, or the UTF-16 that Windows saves, less any byte-order mark. */
export function decodeText(bytes: Buffer, subject: string): string {
  const encoding = { fffe: 'utf-16le', feff: 'utf-16be' }[bytes.toString('hex', 0, 2)] ?? 'utf-8';
  try {
    return new TextDecoder(encoding, { fatal: true }).decode(bytes);
  } catch {
    throw usageError(`Cannot read ${subject}, which is not UTF-8 text. Save it as UTF-8.`);
  }
}
