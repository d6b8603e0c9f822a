import { expect, test } from 'vitest';
import { defineJob } from '../../../cli/saved-jobs/define-job';
import { type JobLine, parseJobLine } from '../../../cli/saved-jobs/job-line';
import type { SavedJob } from '../../../cli/saved-jobs/job-store';
import { lineForRun } from '../../../cli/saved-jobs/line-for-run';
import { type ExportLine, parseExportLine } from '../../../cli/translate/export-line';
import { type ImportAllLine, parseCreateHiveTableLine, parseImportAllLine } from '../../../cli/translate/import-line';
import { parseEvalLine, parseListingLine, parseRollbackLine } from '../../../cli/translate/transfer-line';
import { parse, refusal } from './lines';

const PG = 'jdbc:postgresql://db/shop';
const MANAGER = '--connection-manager org.apache.sqoop.manager.';
const words = (flags: string) =>
  `--connect ${PG} ${flags.replace('DRIVER', '--driver org.postgresql.Driver')}`.split(' ');
const exported = (flags: string) => (parseExportLine(words(`--export-dir /d ${flags}`)) as ExportLine).job;

test.each([
  ['--table Item --columns Id -- --schema Shop', { schema: 'Shop', table: 'Item', columns: ['Id'] }],
  ['--table s.t', { table: 's.t' }],
  ['--table t -- -schema=s --verbose', { schema: 's', table: 't' }],
  ['DRIVER --table S.T --columns ID,"Name",É', { schema: 's', table: 't', columns: ['id', 'Name', 'É'] }],
  ['DRIVER --table S."a.""B"', { schema: 's', table: 'a."B' }],
  ['DRIVER --table T_{{date:yyyy.MM}} -- --schema S', { schema: 'S', table: 't_{{date:yyyy.MM}}' }],
  [`DRIVER ${MANAGER}GenericJdbcManager --table S.T`, { schema: 's', table: 't' }],
  [`DRIVER ${MANAGER}PostgresqlManager --table T`, { table: 'T' }],
])('import %s', (flags, source) => {
  expect(parse(words(flags)).job.source).toEqual({ database: PG, ...source });
});

test('with --driver the directory keeps the name that was typed, and only plain columns are folded', () => {
  const flags = 'DRIVER --table S.T --warehouse-dir file:///w --incremental append --check-column ID --split-by';
  expect(parse(words(`${flags} ID`)).job).toMatchObject({
    destination: { dir: 'file:///w/S.T' },
    split: { by: 'id' },
    incremental: { column: 'id' },
  });
  expect(parse(words(`${flags} ascii('A')`)).job.split).toEqual({ by: "ascii('A')" });
});

test.each([
  ['--table t --schema s', '--schema belongs at the end'],
  ['--table t -- --shema s', 'none of --schema'],
  ['--table t -- --schema', '--schema needs a value'],
  ['--table t --driver com.mysql.jdbc.Driver', 'is not one for PostgreSQL'],
  [`--table t ${MANAGER}PGBulkloadManager`, 'is not one for PostgreSQL'],
  ['DRIVER --table a.b.c', '--table must be a name or schema.name'],
  ['DRIVER --table a.t -- --schema b', 'another schema'],
  ['DRIVER --table s.t --hive-import', 'give --hive-table'],
  ['--table t --direct --null-string a --null-non-string b', '--null-non-string must equal --null-string'],
])('import %s is refused', (flags, message) => {
  expect(refusal(words(flags))).toContain(message);
});

const CSV = { spelling: 'postgres' };

test.each([
  ['--direct --columns a', CSV],
  [`${MANAGER}DirectPostgresqlManager`, CSV],
  ['--direct -- --boolean-true-string y --boolean-false-string n', { ...CSV, trueText: 'y', falseText: 'n' }],
  ['--direct --null-string \\\\N --null-non-string \\N', { ...CSV, nullText: '\\N' }],
  ['--direct --null-string \\\\\\\\N --null-non-string \\\\\\\\N', { ...CSV, nullText: '\\N' }],
  ['--direct --fields-terminated-by |', { ...CSV, delimiters: { field: '|' } }],
  ['--direct DRIVER', undefined],
  ['-- --boolean-true-string y', undefined],
])('%s gives an import and an export the same format', (flags, format) => {
  const { job, warnings } = parse(words(`--table t ${flags}`));
  expect(job.format).toEqual(format);
  expect(job.source.timeZone).toBeUndefined();
  expect(warnings).toEqual(format ? [] : [expect.stringContaining('is ignored')]);
  expect(exported(`--table t ${flags}`).format).toEqual(format);
});

test("a direct export reads the input flags, and a direct import's type of file is the one that was asked for", () => {
  expect(exported('--table t --direct --input-fields-terminated-by ; --input-null-string X').format).toEqual({
    ...CSV,
    delimiters: { field: ';' },
    nullText: 'X',
  });
  expect(parse(words('--table t --direct --as-avrodatafile')).job.format).toEqual({ type: 'avro' });
});

test('every tool that names tables takes the schema', () => {
  const schema = { schema: 'S' };
  expect(exported('--table t -- --schema S').destination).toMatchObject(schema);
  expect(exported('--call f -- --schema S').destination).toMatchObject({ ...schema, procedure: 'f' });
  expect((parseImportAllLine(words('-- --schema S')) as ImportAllLine).job.source).toMatchObject(schema);
  expect(parseCreateHiveTableLine(words('--table t -- --schema S'))).toMatchObject({ job: { source: schema } });
  expect(parseListingLine('list-tables', words('-- --schema S'))).toMatchObject({ job: schema });
  expect(parseRollbackLine(words('DRIVER --table "S".T'))).toMatchObject({ job: { ...schema, table: 't' } });
  expect(parseRollbackLine(words('-libjars a.jar DRIVER --use-jdbc --table t')).login.bridge?.jars).toEqual(['a.jar']);
});

test("an export's staging table is in the schema of its table", () => {
  expect(exported('DRIVER --table S.T --staging-table S.U --update-key ID').destination).toMatchObject({
    schema: 's',
    table: 't',
    stagingTable: 'u',
    key: ['id'],
  });
  expect(() => exported('DRIVER --table s.t --staging-table u')).toThrow('must be in the schema of --table');
});

test('a saved job keeps its schema, and a run may name another', () => {
  const line = parseJobLine(['--create', 'n', '--', 'import', ...words('--table t -- --schema a')]) as JobLine;
  const { job, flags } = defineJob(line);
  const saved = {
    tool: 'import',
    job,
    memo: { version: 1, flags },
    schedule: { action: { workflowId: 'job-n-000000' } },
  } as SavedJob;
  expect(job.source).toMatchObject({ schema: 'a' });
  expect(lineForRun(saved, ['-m', '1']).job.source).toMatchObject({ schema: 'a' });
  expect(lineForRun(saved, ['--', '--schema', 'b']).job.source).toMatchObject({ schema: 'b' });
});

test("eval refuses a schema, since its SQL would reach another schema's tables", () => {
  const line = [...words(''), '--query', 'DELETE FROM t', '--', '--schema', 's'].filter(Boolean);
  expect(() => parseEvalLine(line)).toThrow('Name the schema in the SQL');
});

test('MySQL has no schemas', () => {
  const { job, warnings } = parse('--table t -- --schema s');
  expect(job.source).not.toHaveProperty('schema');
  expect(warnings).toEqual([expect.stringContaining('--schema is ignored')]);
});
