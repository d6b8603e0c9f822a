import { execFile } from 'node:child_process';
import { chmodSync, chownSync, mkdirSync, readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { afterAll, beforeAll, expect, test, vi } from 'vitest';
import { defineJob } from '../../../cli/saved-jobs/define-job';
import { parseImportLine } from '../../../cli/translate/import-line';
import { loadHadoopConfig, readUmask, UMASK } from '../../../stores/hadoop/config';
import { choosePlacement } from '../../../stores/journal/placement';
import { resolveLocation } from '../../../stores/location';
import { openStore } from '../../../stores/open-store';
import { decant, tempDir } from '../../support/decant';
import { administerHdfs, describeAccess, freshHdfsDir, listHdfs, readHdfs, removeHdfs } from '../../support/hdfs';
import { createTestDatabase, type TestDatabase } from '../../support/mysql';
import { HADOOP_CONF_DIR, HDFS_URL } from '../../support/services';

const acl = (user: string) => `default:user::rwx,default:user:${user}:rwx,default:group::r-x,default:other::---`;

interface Case {
  umask: string;
  flag?: string;
  /** The group and the user in the default ACL, of the parent and of a directory that exists. */
  parent?: [group: string, user?: string];
  own?: [group: string, user?: string];
}

const CASES: Record<string, Case> = {
  closed: { umask: '077' },
  symbolic: { umask: 'u=rwx,g=rwx,o=' },
  'default-acl': { umask: '027', parent: ['staff', 'ann'] },
  'own-group': { umask: '027', flag: '--append', own: ['analysts'] },
  'own-acl': { umask: '022', flag: '--append', parent: ['staff', 'ann'], own: ['analysts', 'bob'] },
  replaced: { umask: '022', flag: '--delete-target-dir', parent: ['staff', 'ann'], own: ['analysts', 'bob'] },
};

let db: TestDatabase;
let root: string;

async function makeDirectory(path: string, [group, user]: Case['own'] = ['supergroup']) {
  await administerHdfs('PUT', path, { op: 'MKDIRS' });
  await administerHdfs('PUT', path, { op: 'SETOWNER', owner: 'etl', group });
  if (user) await administerHdfs('PUT', path, { op: 'MODIFYACLENTRIES', aclspec: acl(user) });
}

beforeAll(async () => {
  vi.stubEnv('HADOOP_USER_NAME', 'hdfs');
  [db, root] = await Promise.all([createTestDatabase(), freshHdfsDir()]);
  vi.stubEnv('HADOOP_USER_NAME', 'etl');
  await db.query('CREATE TABLE item (id INT PRIMARY KEY); INSERT INTO item VALUES (1)');
  for (const [name, { parent, own, flag }] of Object.entries(CASES)) {
    // The folder of journals is older than the parent's group and ACL.
    await makeDirectory(`${root}/${name}/.decant`);
    await makeDirectory(`${root}/${name}`, parent);
    if (own) await makeDirectory(`${root}/${name}/decant`, own);
    if (flag === '--append') await makeDirectory(`${root}/${name}/java`, own);
  }
  const files = Object.entries(CASES).flatMap(([name, { umask }]) => [umask, `${root}/${name}/java/file`]);
  const classPath = `${HADOOP_CONF_DIR}:${HADOOP_CONF_DIR}/../lib/*`;
  await promisify(execFile)('java', ['-cp', classPath, join(__dirname, 'HadoopClient.java'), ...files]);
});
afterAll(async () => {
  vi.unstubAllEnvs();
  await Promise.all([db?.drop(), removeHdfs(root)]);
});

const importInto = (dir: string, ...flags: string[]) =>
  decant([
    'import',
    ...flags,
    ...`--connect ${db.url} --username root --table item -m 1 --target-dir ${dir}`.split(' '),
  ]);

test.for(Object.keys(CASES))("%s: modes, groups and ACLs are those that Hadoop's client gives", async (name) => {
  const { umask, flag } = CASES[name] as Case;
  const [ours, theirs] = [`${root}/${name}/decant`, `${root}/${name}/java`];
  const run = await importInto(`${HDFS_URL}${ours}`, `-D${UMASK}=${umask}`, ...(flag ? [flag] : []));
  expect(run).toMatchObject({ code: 0 });
  expect(await listHdfs(ours)).toEqual(['_SUCCESS', 'part-m-00000']);
  expect(String(await readHdfs(`${ours}/part-m-00000`))).toBe('1\n');
  expect(await describeAccess(ours)).toEqual(await describeAccess(theirs));
  for (const file of ['_SUCCESS', 'part-m-00000']) {
    expect(await describeAccess(`${ours}/${file}`)).toEqual(await describeAccess(`${theirs}/file`));
  }
});

test("a folder of journals that another user's umask has closed is passed over", async () => {
  await makeDirectory(`${root}/shared`);
  await administerHdfs('PUT', `${root}/shared/.decant`, { op: 'MKDIRS', permission: '700' });
  const hadoop = loadHadoopConfig();
  const store = openStore(resolveLocation(HDFS_URL, hadoop), hadoop);
  expect(await choosePlacement(store, `${root}/shared/item`, true)).toBe('inside');
});

test('an incremental load whose journal has been closed to it stops, and repeats no row', async () => {
  const dir = `${root}/handed-over/item`;
  await makeDirectory(`${root}/handed-over`);
  const load = () => importInto(`${HDFS_URL}${dir}`, '--incremental', 'append', '--check-column', 'id');
  expect(await load()).toMatchObject({ code: 0 });
  await administerHdfs('PUT', `${root}/handed-over`, { op: 'SETOWNER', owner: 'hdfs' });
  expect(await load()).toMatchObject({ code: 1, stderr: expect.stringContaining('continue from the last value 1.') });
  expect(await listHdfs(dir)).toEqual(['_SUCCESS', 'part-m-00000']);
});

test('on a local disk, what is added to a setgid directory takes its group', async () => {
  const dir = join(tempDir(), 'item');
  mkdirSync(dir);
  // Root may choose any group, and others one of their own.
  const group = process.getuid?.() === 0 ? 4321 : Math.max(...(process.getgroups?.() ?? []));
  chownSync(dir, statSync(dir).uid, group);
  chmodSync(dir, 0o2775);
  expect(await importInto(`file://${dir}`, '--append')).toMatchObject({ code: 0 });
  expect(readdirSync(dir).map((name) => statSync(join(dir, name)).gid)).toEqual([group, group]);
});

test('a umask is read as Hadoop reads it', () => {
  const read = (text: string) => readUmask({ [UMASK]: text }).toString(8);
  expect(['0027', 'u=rwx, go=rx', 'u=rwx', 'a=rx,u+rwx,o-w'].map(read)).toEqual(['27', '22', '77', '27']);
  expect(() => read('22')).toThrow('three octal digits');
});

test('a umask that would not reach the worker is refused', () => {
  const args = `-D${UMASK}=077 --connect jdbc:mysql://db/shop --table item --target-dir /ods/item`.split(' ');
  expect(() => parseImportLine([...args, '--task-queue', 'etl'])).toThrow('would not reach the worker');
  const line = { name: 'nightly', tool: 'import', args, trigger: { every: '1h' } };
  expect(() => defineJob(line as never)).toThrow('would not reach the worker');
});
