import type { Column } from '../../job/columns';
import { describeTally, type Snapshot, type Tally } from '../../job/proof';
import type { Altered } from '../../job/result';
import { formatBytes, formatCount } from '../../job/units';
import { log } from './log';

const RULES: Record<keyof Altered, string> = {
  zeroDates: 'Zero dates replaced',
  delimiters: 'Values whose delimiters were dropped or replaced',
  microseconds: "Times cut to milliseconds, to fit Sqoop's types",
  casts: 'Values changed by --map-column-java',
  floatDigits: 'Numbers with more digits than their FLOAT or DOUBLE column keeps',
  rounded: 'Values changed by --round',
  ambiguousTimes: 'Times that do not say which of two repeated hours they are in',
  escapedKeys: 'Row keys with an escaped underscore',
  keyCells: 'Rows with no value but their key, which was stored in cells too',
  trailingSpaces: 'Values whose trailing spaces a CHAR column does not keep',
};

export function reportAltered(altered: Altered): void {
  for (const [rule, count] of Object.entries(altered)) {
    log('WARN', `${RULES[rule as keyof Altered]}: ${formatCount(count)}`);
  }
}

export function describeTransferred(bytes: number): string {
  return `Transferred ${formatBytes(bytes)} in ${process.uptime().toFixed(1)} seconds`;
}

export function describeFiles(count: number): string {
  return `${count} ${count === 1 ? 'file' : 'files'}`;
}

/** A dry run's report: the columns, what is particular to the transfer, and the warnings. */
export function describePlan(
  { columns, warnings }: { columns: Column[]; warnings: string[] },
  steps: string[],
): string {
  const width = Math.max(...columns.map(({ name }) => name.length));
  return [
    'Columns:',
    ...columns.map(({ name, sourceType, unsigned, kind, nullable }) => {
      const sign = unsigned && kind === 'integer' && !sourceType.includes('unsigned') ? ' unsigned' : '';
      return `  ${name.padEnd(width)}  ${sourceType}${sign}${nullable ? '' : ' not null'}`;
    }),
    ...steps,
    ...warnings.map((warning) => `Warning: ${warning}`),
  ].join('\n');
}

export function reportProof({ validated, snapshot }: { validated?: Tally; snapshot?: Snapshot }): void {
  if (snapshot) {
    const { connections, binlog } = snapshot;
    const position = binlog ? ` at binlog position ${binlog.file}:${binlog.position}` : '';
    const gtid = binlog?.gtid ? `, GTID ${binlog.gtid}` : '';
    log(
      'INFO',
      `Read one snapshot on ${connections} ${connections === 1 ? 'connection' : 'connections'}${position}${gtid}`,
    );
  }
  // It starts with Sqoop's own words, which scripts look for.
  if (validated) log('INFO', `Data successfully validated: ${describeTally(validated)}`);
}
