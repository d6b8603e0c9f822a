import { toolInName } from '../flags/other-tools';
import { usageError } from '../usage-error';
import { checkLine, type Verdict } from './check-line';

const USAGE = 'Usage: decant check [--json] -- TOOL [flags]';

export function runCheck(args: string[]): void {
  const start = args.findIndex((token) => !['--json', '--help', '--'].includes(token));
  const own = start < 0 ? args : args.slice(0, start);
  if (own.includes('--help')) {
    console.log(
      `${USAGE}\n\nSays whether a Sqoop command line can run, and how it would differ. It connects to nothing.`,
    );
    return;
  }
  if (start < 0) throw usageError(`Give a command line to check. ${USAGE}`);

  // Whose home a relative path is in changes no verdict, so a check needs no Kerberos ticket.
  process.env.HADOOP_USER_NAME ||= 'anybody';
  const verdict = checkLine(withoutProgram(args.slice(start)));
  console.log(own.includes('--json') ? JSON.stringify(verdict) : describe(verdict));
  if (verdict.refusal) throw usageError(`The line cannot run. ${verdict.refusal}`);
}

/** A line may be pasted whole, from `sqoop` or `/usr/bin/sqoop-import` on. */
function withoutProgram([first = '', ...rest]: string[]): string[] {
  const tool = toolInName(first);
  return tool.length > 0 || /(^|\/)(sqoop|decant)$/.test(first) ? [...tool, ...rest] : [first, ...rest];
}

function describe({ flags, differences, notes, refusal }: Verdict): string {
  const width = Math.max(0, ...flags.map(({ flag }) => flag.length));
  const section = (title: string, lines: string[]): string[] =>
    lines.length > 0 ? [[`${title}:`, ...lines].join('\n  ')] : [];
  return [
    ...section(
      'Flags',
      flags.map(({ flag, status, reason = '' }) => `${flag.padEnd(width)}  ${status.padEnd(8)}  ${reason}`.trimEnd()),
    ),
    ...section('Differences from Sqoop', differences),
    ...section('Notes', notes),
    ...(refusal ? [] : ['The line can run.']),
  ].join('\n\n');
}
