import { afterEach, describe, expect, test, vi } from 'vitest';
import { checkLine } from '../../../cli/commands/check';
import { nameJobFlags } from '../../../cli/flags/tools';
import { defineJob } from '../../../cli/saved-jobs/define-job';
import { type JobLine, parseJobLine } from '../../../cli/saved-jobs/job-line';
import { parseExportLine } from '../../../cli/translate/export-line';
import { parseImportAllLine } from '../../../cli/translate/import-line';
import { parseExportJob } from '../../../job/export-job';
import { parseImportAllJob } from '../../../job/import-all-job';
import { tableJob } from '../../../job/import-all-steps';
import { parseImportJob } from '../../../job/import-job';
import { expandRunDate } from '../../../job/run-date';
import { ICEBERG } from '../../../lake/registry';
import { ConfiguredAccess } from '../../../workers/config/access';
import { DB, fileWith, parse, refusal } from './lines';

const INTO = '--table item --iceberg-table ods.item';
const words = (line: string) => `--connect ${DB} ${line}`.trim().split(' ');

afterEach(() => vi.unstubAllEnvs());

describe('import', () => {
  test('a table needs no directory, and gets Parquet in its own codec', () => {
    const job = parseImportJob(parse(INTO).job);
    expect(job.destination).toMatchObject({ ifExists: 'append', iceberg: { table: 'ods.item', tableCodec: true } });
    expect(job.destination.dir).toBeUndefined();
    expect(job.format.type).toBe('parquet');
    expect(parseImportJob(job)).toEqual(job);
  });

  test('a chosen codec stays chosen, even the usual one', () => {
    const job = parseImportJob(parse(`${INTO} --compression-codec snappy`).job);
    expect(parseImportJob(job).destination.iceberg?.tableCodec).toBe(false);
  });

  test('partitioning is split outside brackets, and may be repeated', () => {
    const line = [...INTO.split(' '), '--iceberg-partition-by', 'day(at), bucket(16, id),state'];
    const { iceberg } = parse([...line, '--iceberg-partition-by', 'truncate(2,name)']).job.destination;
    expect(iceberg?.partitionBy).toEqual(['day(at)', 'bucket(16, id)', 'state', 'truncate(2,name)']);
  });

  test.each([
    ['--target-dir /lake/x', { dir: 'file:///lake/x' }],
    ['--warehouse-dir /lake/', { dir: 'file:///lake/copy' }],
    ['--iceberg-overwrite', { ifExists: 'replace' }],
    ['--iceberg-overwrite --incremental append --check-column id --full-refresh', { fullRefresh: true }],
  ])('%s', (flags, destination) => {
    expect(parse(`--table item --iceberg-table a.b.copy ${flags}`).job.destination).toMatchObject(destination);
  });

  test.each([
    '--hive-import',
    '--hcatalog-table t',
    '--hbase-table t',
    '--hive-overwrite',
    '--hive-partition-key dt',
    '--as-textfile',
    '--as-avrodatafile',
    '--sqoop-types',
  ])('%s is refused by name', (flag) => {
    expect(refusal(`${INTO} ${flag}`)).toContain(`${flag.split(' ')[0]} cannot be combined with --iceberg-table`);
  });

  test.each([
    [`${INTO} --delete-target-dir`, 'Give --iceberg-overwrite'],
    [`${INTO} --iceberg-overwrite --append`, '--append cannot be combined with --iceberg-overwrite'],
    [`${INTO} --iceberg-overwrite --incremental append --check-column id`, '--incremental cannot be combined'],
    [`${INTO} --iceberg-partition-by a,,b`, '--iceberg-partition-by needs a list'],
    [`${INTO} --compression-codec bzip2`, '--compression-codec'],
    [`${INTO} --iceberg-url thrift://host:9083`, '--iceberg-url must look like'],
    ['--table item --iceberg-table item', '--iceberg-table must be a namespace and a table'],
    ['--table item --iceberg-overwrite', '--iceberg-overwrite needs --iceberg-table'],
  ])('refuses %s', (line, message) => {
    expect(refusal(line)).toContain(message);
  });

  test.each([
    [{ format: { type: 'text' } }, '`format.type` must be parquet'],
    [{ format: { delimiters: {} } }, 'delimiters'],
    [{ format: { types: 'sqoop' } }, '`format.types` cannot be used in Iceberg'],
    [{ destination: { hive: { table: 't' } } }, '`destination.hive` cannot be combined'],
    [{ destination: { ifExists: 'replace' }, incremental: { mode: 'append', column: 'id' } }, 'cannot be `replace`'],
  ])('a job with %j is refused', (fields: { destination?: object }, message) => {
    const destination = { iceberg: { table: 'ods.item' }, ...fields.destination };
    expect(() => parseImportJob({ source: { database: 'shop', table: 'item' }, ...fields, destination })).toThrow(
      message,
    );
  });

  test('advice names the flag that replaces an Iceberg table', () => {
    expect(nameJobFlags('`destination.ifExists: replace`', 'import', parse(INTO).job)).toBe('--iceberg-overwrite');
  });
});

describe('import-all-tables', () => {
  const parseAll = (flags: string) => parseImportAllJob(parseImportAllLine(words(flags)).job);

  test('each table has its own name in the namespace, and a folder only below --warehouse-dir', () => {
    const job = parseImportJob(tableJob(parseAll('--iceberg-namespace a.b'), 'Item'));
    expect(job.destination).toMatchObject({ dir: undefined, iceberg: { table: 'a.b.Item', tableCodec: true } });
    const placed = parseAll('--iceberg-namespace ods --warehouse-dir /lake --iceberg-overwrite');
    expect(tableJob(placed, 'item').destination).toMatchObject({ dir: 'file:///lake/item', ifExists: 'replace' });
    expect(() => tableJob(placed, 'v1.2')).toThrow('has a dot');
  });

  test.each([
    ['--iceberg-table ods.item', 'Give their namespace as --iceberg-namespace'],
    ['--iceberg-namespace ods --hive-import', '--hive-import cannot be combined with --iceberg-namespace'],
    ['--iceberg-namespace ods.', '--iceberg-namespace must be a namespace'],
    ['--iceberg-overwrite', '--iceberg-overwrite needs --iceberg-namespace'],
  ])('refuses %s', (flags, message) => {
    expect(() => parseAll(flags)).toThrow(message);
  });
});

describe('export', () => {
  const parseExport = (flags: string) => parseExportJob(parseExportLine(words(`--table daily ${flags}`)).job);

  test('a filter takes several keys, commas and run dates', () => {
    const job = parseExport(
      '--iceberg-table ads.daily --iceberg-partition city=a,b,sum=1=1 --iceberg-partition dt={{date}}',
    );
    expect(expandRunDate(job, 0).source).toEqual({
      iceberg: { table: 'ads.daily', partition: { city: 'a,b', sum: '1=1', dt: '1970-01-01' } },
    });
  });

  test.each([
    ['--iceberg-table a.t --export-dir /x', '--export-dir cannot be combined with --iceberg-table'],
    ['--iceberg-table a.t --iceberg-partition dt', '--iceberg-partition needs a list'],
    ['--iceberg-table a.t --iceberg-partition dt=1,dt=2', 'names a key twice'],
    ['--iceberg-table a.t --hcatalog-partition-keys dt --hcatalog-partition-values 1', 'Give --iceberg-partition'],
    ['--export-dir /x --iceberg-partition dt=1', '--iceberg-partition needs --iceberg-table'],
  ])('refuses %s', (flags, message) => {
    expect(() => parseExport(flags)).toThrow(message);
  });
});

describe('the catalog', () => {
  const loginOf = (iceberg: object) =>
    new ConfiguredAccess({ iceberg: { url: 'http://c', ...iceberg } }, {}).login(ICEBERG);

  test('flags win over the environment, and a line holds no secret', () => {
    vi.stubEnv('DECANT_ICEBERG_URL', 'http://other');
    vi.stubEnv('DECANT_ICEBERG_WAREHOUSE', 'lake');
    vi.stubEnv('DECANT_ICEBERG_TOKEN', 'hunter2');
    const line = parse(`${INTO} --iceberg-url http://c/api/`);
    expect(JSON.stringify(line)).not.toContain('hunter2');
    expect(loginOf(line.iceberg)).toMatchObject({ url: 'http://c/api', warehouse: 'lake', token: 'hunter2' });
  });

  test('a secret may be in a file', () => {
    vi.stubEnv('DECANT_ICEBERG_CREDENTIAL_FILE', fileWith('id:hunter2\n'));
    expect(loginOf(parse(`${INTO} --iceberg-url http://c`).iceberg).credential).toBe('id:hunter2');
  });

  test.each(['http://u:hunter2@c', 'http://u:hunter2/x@c', 'http://c?token=hunter2'])(
    '%s is refused unquoted',
    (url) => {
      for (const flags of [`--iceberg-url ${url}`, `--iceberg-url http://c --iceberg-oauth-url ${url}`]) {
        expect(refusal(`${INTO} ${flags}`)).toMatch(/^--iceberg-(oauth-)?url must (?!.*hunter2)/);
        const saving = parseJobLine(['--create', 'j', '--', 'import', ...words(`${INTO} ${flags}`)]) as JobLine;
        expect(() => defineJob(saving)).toThrow(/url must/);
      }
    },
  );

  test.each([
    ['https://glue.eu-west-2.amazonaws.com/iceberg', 'glue', 'eu-west-2'],
    ['https://s3tables.us-east-1.amazonaws.com/iceberg', 's3tables', 'us-east-1'],
    ['https://glue.eu-west-2.amazonaws.com.example/iceberg', undefined, undefined],
  ])('%s is signed for %s', (url, signingName, signingRegion) => {
    expect(loginOf({ url })).toMatchObject({ signingName, signingRegion });
  });

  test.each([
    [{ token: 'a', tokenFile: 'b' }, 'takes only one of token, tokenEnv and tokenFile'],
    [{ token: 'a', credential: 'b:c' }, 'only one of a token, an OAuth credential'],
    [{ token: 'Bearer a' }, 'without Bearer'],
    [{ credentialEnv: 'DECANT_TEST_UNSET' }, 'The credential of Iceberg is in DECANT_TEST_UNSET, which is not set'],
    [{ warehouse: 123456789012 }, 'Put a number in quotes'],
    [{ password: 'a' }, 'has the unknown key password. It takes only url, warehouse'],
  ])('a worker refuses %j', (section, message) => {
    expect(() => loginOf(section)).toThrow(message);
  });

  test('check says that the line needs one', () => {
    vi.stubEnv('DECANT_ICEBERG_URL', '');
    const { notes, differences, refusal } = checkLine(['import', ...words(INTO)]);
    expect(refusal).toBeUndefined();
    expect(notes.join()).toContain('needs --iceberg-url, DECANT_ICEBERG_URL');
    expect(differences.join()).not.toMatch(/quoted|--sqoop-types/);
  });
});
