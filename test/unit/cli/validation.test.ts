import { expect, test } from 'vitest';
import { type ImportLine, parseImportLine } from '../../../cli/translate/import-line';

const SQOOP = 'org.apache.sqoop.validation';
const parse = (flags: string) =>
  parseImportLine(`--connect jdbc:mysql://db/shop --table t --target-dir file:///t ${flags}`.split(' ')) as ImportLine;

test("Sqoop's own classes are accepted", () => {
  const { job, warnings } = parse(
    `--validate --validator ${SQOOP}.RowCountValidator --validation-threshold ${SQOOP}.AbsoluteValidationThreshold ` +
      `--validation-failurehandler ${SQOOP}.AbortOnFailureHandler --consistent`,
  );
  expect(job).toMatchObject({ validate: true, source: { consistent: true } });
  expect(warnings).toEqual([]);
});

test.each([
  [`--validate --validation-failurehandler ${SQOOP}.LogOnFailureHandler`, 'publishes nothing, even with'],
  ['--validator my.Own', 'no effect without --validate'],
])('%s earns a warning', (flags, warning) => {
  expect(parse(flags).warnings).toEqual([expect.stringContaining(warning)]);
});

test.each([
  ['--validate --validation-threshold my.Own', '--validation-threshold cannot be used'],
  ['--consistent --relaxed-isolation', '--consistent cannot be combined with --relaxed-isolation'],
  ['--validate --hbase-table h --column-family f', '--validate cannot be used with'],
  ['--consistent --hbase-table h --column-family f', '--consistent cannot be used with'],
])('%s is refused', (flags, message) => {
  expect(() => parse(flags)).toThrow(message);
});
