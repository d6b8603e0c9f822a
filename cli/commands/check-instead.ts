// With DECANT_CHECK=1, every call is checked instead of run, so that a script can be tried whole and unedited.
import { appendFileSync } from 'node:fs';
import { DecantError, messageOf } from '../../job/errors';
import { log } from '../output/log';
import { expandOptionsFiles } from '../parser/options-file';
import { usageError } from '../usage-error';
import { checkWithFiles, describeCheck, type LineCheck } from './check';

/** Their flags are not judged, since what they do depends on a Temporal that is not asked. */
const SKIPPED = ['status', 'pause', 'resume', 'throttle', 'cancel', 'worker', 'server'];
const PRINTING = ['eval', 'list-tables', 'list-databases'];
const PRINTS_NOTHING = 'It has printed nothing, so a part of the script that depends on its output may not be reached.';
const NAMING_FLAG = /^--?(table|call|create|exec|show|delete)$/;

/**
 * Succeeds even if the line cannot run, so that a script with `set -e` goes on to its other lines. It writes nothing to
 * standard output, which the script may take for a result.
 */
export async function checkInstead(argv: string[]): Promise<void> {
  let words = argv;
  let result: LineCheck = { flags: [], differences: [], notes: [] };
  try {
    words = expandOptionsFiles(argv);
    if (SKIPPED.includes(words[0] ?? '')) result.notes.push('Its arguments are not checked.');
    else result = await checkWithFiles(words);
  } catch (error) {
    if (!(error instanceof DecantError)) throw error;
    result.refusal = error.message;
  }
  if (PRINTING.includes(words[0] ?? '')) result.notes.push(PRINTS_NOTHING);

  const call = nameCall(words);
  log('INFO', `DECANT_CHECK is set, so this is checked and not run: ${call}\n${describeCheck(result)}`.trimEnd());
  if (result.refusal) log('ERROR', `The line cannot run: ${call}. ${result.refusal}`);
  addToReport({ call, ...result });
}

/** Enough to find the line in a script. Any other word may be a password. */
function nameCall(words: string[]): string {
  const at = words.findIndex((word) => NAMING_FLAG.test(word));
  const named =
    at < 0 || !/^[\p{L}\p{N}_][\p{L}\p{N}_.$-]{0,99}$/u.test(words[at + 1] ?? '') ? [] : words.slice(at, at + 2);
  return [/^[a-z][a-z-]*$/.test(words[0] ?? '') ? words[0] : 'a call', ...named].join(' ');
}

/** A script may hide its log, and its exit code says nothing of the checks. */
function addToReport(entry: object): void {
  const path = process.env.DECANT_CHECK_REPORT;
  try {
    if (path) appendFileSync(path, `${JSON.stringify(entry)}\n`);
  } catch (error) {
    throw usageError(`DECANT_CHECK_REPORT cannot be written: ${messageOf(error)}.`);
  }
}
