import { usageError } from '../usage-error';
import { readLines } from './text-file';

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
    if (!path || path.startsWith('--')) throw usageError('--options-file needs the path of a file.');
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
