import { execFile, execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { type AddressInfo, createServer } from 'node:net';
import { promisify } from 'node:util';
import { expect, onTestFinished, test } from 'vitest';
import { checkLine } from '../../../cli/commands/check';
import { DECANT, decant, tempDir } from '../../support/decant';
import { DB } from './lines';

const SECRET = 'hunter2secret';
const check = (line: string) => checkLine(line.replaceAll('DB', DB).split(' '));
const statuses = (line: string) => Object.fromEntries(check(line).flags.map(({ flag, status }) => [flag, status]));

test.each([
  'import --connect DB --table t -P',
  'import-all-tables --connect DB --exclude-tables a,b --autoreset-to-one-mapper',
  'export --connect DB --table t --export-dir /d --password-file /no/such/file',
  'merge --new-data /a --onto /b --target-dir /c --merge-key id',
  'create-hive-table --connect DB --table t',
  'eval --connect DB -e COMMIT',
  'list-tables --connect DB',
  'list-databases --connect jdbc:mysql://db',
  'job --create n --every 1h -- import-all-tables --connect DB',
  'job --exec n -- --export-dir /d',
  'job -list',
  'import --help',
  'codegen --connect DB --table t',
  'metastore',
  'help',
  'version',
])('%s can run', (line) => {
  expect(check(line).refusal).toBeUndefined();
});

test.each([
  ['import --connect DB --table t --as-sequencefile', '--as-sequencefile'],
  ['import --connect DB --tabel t', 'Did you mean --table?'],
  ['import-all-tables --connect DB --where a=1', '--where'],
  ['export --connect DB --table t', '--export-dir'],
  ['eval --connect DB', '--query'],
  ['list-tables --connect jdbc:mysq://db/shop', 'jdbc:mysql'],
  ['list-tables --connect jdbc:mysql://db', 'names no database'],
  ['job --create n -- eval --connect DB -e COMMIT', '--create'],
  ['job --create n --every never -- import --connect DB --table t', '--every'],
  ['job --exec n -- --password-alias a', '--password-alias'],
  ['import-mainframe --dataset d', 'import-mainframe'],
  ['constructor', 'constructor'],
])('%s is refused for %s', (line, word) => {
  expect(check(line).refusal).toContain(word);
});

test("a flag's status is the one that it has on this line", () => {
  const line =
    'import --connect DB -e $CONDITIONS --where a --target-dir /d --bindir b --as-sequencefile --as-textfile';
  expect(statuses(line)).toEqual({
    '--connect': 'honoured',
    '--query': 'honoured',
    '--where': 'ignored',
    '--target-dir': 'honoured',
    '--bindir': 'ignored',
    '--as-sequencefile': 'ignored',
    '--as-textfile': 'honoured',
  });
  expect(statuses('job --create n --meta-connect m -- import --connect DB --table t --driver org.h2.Driver')).toEqual({
    '--create': 'honoured',
    '--meta-connect': 'ignored',
    '--connect': 'honoured',
    '--table': 'honoured',
    '--driver': 'refused',
  });
});

test.each([
  ['import --connect DB --table t --query $CONDITIONS', '--table'],
  ['import --connect DB --table t --max-rows-per-second 0', '--max-rows-per-second'],
  ['import --connect DB --table t --compression-codec `validate`', '--compression-codec'],
  ['import-all-tables --connect DB --warehouse-dir /w/{{date-1x}}', '--warehouse-dir'],
  ['export --connect DB --table t --export-dir /d --keep-previous', '--keep-previous'],
  ['list-tables --connect jdbc:mysq://db/shop', '--connect'],
])('in %s, the flag at fault is %s', (line, flag) => {
  expect(Object.entries(statuses(line)).filter(([, status]) => status === 'refused')).toEqual([[flag, 'refused']]);
});

test('only the differences that a line can meet are listed', () => {
  const differences = (flags: string) => check(`import --connect DB --table t ${flags}`).differences.join('\n');
  expect(differences('--as-parquetfile')).toContain('--sqoop-types');
  expect(differences('--as-parquetfile --sqoop-types')).not.toMatch(/--sqoop-types|quoted/);
  expect(differences('-m 1')).toContain('is quoted');
  expect(differences('--fields-terminated-by |')).not.toContain('is quoted');
});

test.each([
  `import --connect DB --table t --password ${SECRET}`,
  `import --connect DB?password=${SECRET} --table t --direct -- --password=${SECRET}`,
  `import --connect DB --table t --pasword ${SECRET}`,
  `import --connect DB --table t --password half ${SECRET}`,
  `import-all-tables --connect jdbc:mysql://etl:${SECRET}@db/shop -Dfs.s3a.secret.key=${SECRET}`,
  `eval --connect jdbc:oracle:thin:etl/${SECRET}@db -e COMMIT`,
  `job --create n --meta-password ${SECRET} -- import --connect DB --table t --password ${SECRET}`,
  `--password=${SECRET}`,
])('%s keeps its password to itself', (line) => {
  expect(JSON.stringify(check(line))).not.toContain(SECRET);
});

test('the command connects to nothing, reads no password, and exits with its verdict', async () => {
  let connections = 0;
  const server = createServer((socket) => socket.destroy(void connections++)).listen(0, '127.0.0.1');
  onTestFinished(() => void server.close());
  await once(server, 'listening');
  const address = `127.0.0.1:${(server.address() as AddressInfo).port}`;
  // Opening a pipe that nobody writes to, like a prompt that nobody answers, would never end.
  const pipe = `${tempDir()}/password`;
  execFileSync('mkfifo', [pipe]);
  const line = `import --connect jdbc:mysql://${address}/shop --table t --target-dir webhdfs://${address}/t`;
  const run = (words: string) => decant(words.split(' '), { TEMPORAL_ADDRESS: address });

  const [runs, refused] = await Promise.all([
    run(`check -- sqoop job --create n -- ${line} --password-file ${pipe}`),
    run(`check --json -- ${line} -P --as-sequencefile`),
  ]);
  expect(runs).toMatchObject({ code: 0, stderr: '' });
  expect(runs.stdout).toMatch(/--password-file +honoured\n.*Differences from Sqoop:.*The line can run/s);
  expect(refused.code).toBe(1);
  expect(refused.stderr).toContain('The line cannot run. --as-sequencefile');
  expect(JSON.parse(refused.stdout).flags).toContainEqual({ flag: '-P', status: 'honoured' });
  expect(connections).toBe(0);
});

test("links with the names of Sqoop's programs stand for them", () => {
  const dir = tempDir();
  const run = (name: string, ...args: string[]) => {
    symlinkSync(DECANT, `${dir}/${name}`);
    return execFileSync(`${dir}/${name}`, args, { encoding: 'utf8' });
  };
  expect(run('sqoop', 'help', 'eval')).toContain('Usage: decant eval');
  expect(run('sqoop-version')).toMatch(/^Decant \d/);
  expect(run('sqoop-codegen', '--table', 't')).toContain('codegen is not needed');
  const job = JSON.parse(
    run('sqoop-import-all-tables', '--connect', DB, '--warehouse-dir', 'file:///w', '--print-job'),
  );
  expect(job).toEqual({ source: { database: DB }, destination: { dir: 'file:///w' } });
});

test('the difference in TINYINT(1) is named wherever the column becomes a boolean', () => {
  const differences = (flags: string) => check(`import --connect DB --table t ${flags}`).differences.join();
  for (const flags of ['--hive-import', '--hcatalog-table t', '--as-parquetfile --sqoop-types']) {
    expect(differences(flags)).toContain('A TINYINT(1) other than 0 or 1 stops the run');
  }
  expect(differences('--hive-import --as-parquetfile')).toContain('A TINYINT(1) keeps its number');
});

test('with DECANT_CHECK, a whole script is checked, and nothing runs', async () => {
  let connections = 0;
  const server = createServer((socket) => socket.destroy(void connections++)).listen(0, '127.0.0.1');
  onTestFinished(() => void server.close());
  await once(server, 'listening');
  const address = `127.0.0.1:${(server.address() as AddressInfo).port}`;
  const dir = tempDir();
  for (const name of ['sqoop', 'sqoop-import']) symlinkSync(DECANT, `${dir}/${name}`);
  writeFileSync(`${dir}/jobs.yml`, 'jobs: { a: { import: { source: { database: shop } } } }');
  const login = `--connect jdbc:mysql://${address}/shop --password ${SECRET}`;
  const script = `set -e
    sqoop-import ${login} --table a --as-sequencefile
    sqoop --options-file ${dir}/missing
    echo "max=$(sqoop eval ${login} -e 'DELETE FROM a')"
    sqoop job --delete nightly
    sqoop job --apply ${dir}/jobs.yml
    sqoop cancel some-run
    sqoop export --connect jdbc:mysql://${address}/shop -P --table b --export-dir webhdfs://${address}/b --json`;
  const env = { TEMPORAL_ADDRESS: address, DECANT_CHECK: 'True', DECANT_CHECK_REPORT: `${dir}/report` };
  const { stdout, stderr } = await promisify(execFile)('sh', ['-c', script], {
    env: { ...process.env, ...env, PATH: `${dir}:${process.env.PATH}` },
  });

  expect(stdout).toBe('max=\n');
  expect(stderr).toContain('ERROR decant: The line cannot run: import --table a. --as-sequencefile');
  const report = readFileSync(`${dir}/report`, 'utf8');
  const verdicts = report.match(/.+/g)?.map((line) => JSON.parse(line));
  expect(verdicts?.map(({ call, refusal }) => [call, refusal !== undefined])).toEqual([
    ['import --table a', true],
    ['a call', true],
    ['eval', false],
    ['job --delete nightly', false],
    ['job', true],
    ['cancel', false],
    ['export --table b', false],
  ]);
  expect(stderr + report).not.toContain(SECRET);

  expect((await decant(['help', 'import'], env)).stdout).toContain('--target-dir');
  const unclear = await decant(['job', '--delete', 'nightly'], { ...env, DECANT_CHECK: 'maybe' });
  expect(unclear).toMatchObject({ code: 1, stderr: expect.stringContaining('DECANT_CHECK must be 1') });
  expect(connections).toBe(0);
});
