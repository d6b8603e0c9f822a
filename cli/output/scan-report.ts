// What `--dry-run --scan` prints after the plan.
import type { Finding, Scan } from '../../job/bad-rows';
import { mentionField } from '../../job/errors';
import { formatCount } from '../../job/units';

/** Rewrites the job fields in a scan as flags, and gives each finding the `flag` of its field. */
export function withScanFlags(scan: Scan, withFlags: (message: string) => string): Scan {
  const findings = scan.findings.map((finding) => ({
    ...finding,
    reason: withFlags(finding.reason),
    flag: finding.field && withFlags(mentionField(finding.field)),
  }));
  return { ...scan, findings, errors: scan.errors.map(withFlags) };
}

export function describeScan(scan: Scan): string {
  const { rows, badRows, findings, errors } = scan;
  return [
    `Scan: ${countRows(rows)} read, ${formatCount(badRows)} bad`,
    ...findings.flatMap(describeFinding),
    ...errors.map((error) => `  Error: ${error}`),
    conclude(scan),
  ].join('\n');
}

function describeFinding({ table, column, count, place, value, reason }: Finding): string[] {
  const name = [table, column ?? '(whole row)'].filter(Boolean).join('.');
  const example = value === undefined ? '' : `: ${value === null ? 'NULL' : JSON.stringify(value)}`;
  const lines = [`  ${name}: ${countRows(count)}, such as ${place}${example}`];
  // The data must not steer the terminal.
  return [...lines, `    ${reason}`].map((line) => line.replace(/\p{Cc}/gu, '\ufffd'));
}

function countRows(count: number): string {
  return `${formatCount(count)} ${count === 1 ? 'row' : 'rows'}`;
}

function conclude({ badRows, errors, wouldStop }: Scan): string {
  if (!wouldStop) return badRows > 0 ? 'The run would set these rows aside.' : 'No value would stop the run.';
  if (errors.length > 0) return 'The run would stop.';
  return 'The run would stop. Resolve these, or set the rows aside with --max-bad-rows and --bad-rows-dir.';
}
