import { execFile } from 'node:child_process';
import {
  cpSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  realpathSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { createRequire, isBuiltin } from 'node:module';
import { tmpdir } from 'node:os';
import { basename, dirname, join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { DuckDBInstance } from '@duckdb/node-api';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import manifest from '../../../package.json';
import { useSource } from '../../database/mysql/import/source';
import { linesIn } from '../../database/mysql/incremental/loads';
import { tempDir } from '../../support/decant';

const CHECKOUT = resolve(__dirname, '../../..');
const root = realpathSync(mkdtempSync(join(tmpdir(), 'decant package ')));
const app = join(root, 'app');
const installed = join(app, 'node_modules', manifest.name);
const db = useSource();

async function run(cwd: string, program: string, ...args: string[]): Promise<string> {
  const env = { ...process.env, NODE_PATH: '' };
  const { stdout } = await promisify(execFile)(program, args, { cwd, env }).catch((error) => {
    throw new Error(`${error.message}\n${error.stdout}`);
  });
  return stdout;
}

/** From a copy that has no `prepare` script, since a build would rewrite the files that other tests are running. */
async function pack(): Promise<string> {
  const copy = join(root, 'source');
  cpSync(CHECKOUT, copy, { recursive: true, filter: (path) => !['node_modules', '.git'].includes(basename(path)) });
  writeFileSync(join(copy, 'package.json'), JSON.stringify({ ...manifest, scripts: {} }));
  return join(copy, (await run(copy, 'npm', 'pack', '--silent')).trim());
}

/** As npm would, but with links to the checkout's copies of the declared dependencies, so that no registry is needed. */
async function install(archive: string): Promise<void> {
  mkdirSync(installed, { recursive: true });
  await run(installed, 'tar', '-xzf', archive, '--strip-components=1');
  for (const name of [...Object.keys(manifest.dependencies), '@types/node']) addPackage(name);
}

function addPackage(name: string): void {
  const link = join(app, 'node_modules', name);
  mkdirSync(dirname(link), { recursive: true });
  symlinkSync(join(CHECKOUT, 'node_modules', name), link);
}

function installedFiles(): string[] {
  return readdirSync(installed, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => join(entry.parentPath, entry.name));
}

const importItem = (dir: string, ...flags: string[]) =>
  run(
    root,
    join(installed, manifest.bin.decant),
    ...[
      'import',
      '--connect',
      db.url,
      '--username',
      'root',
      '--table',
      'item',
      '--target-dir',
      `file://${dir}`,
      ...flags,
    ],
  );

beforeAll(async () => {
  await db.query("CREATE TABLE item (id INT PRIMARY KEY, name TEXT); INSERT INTO item VALUES (1, 'one'), (2, 'two')");
  await install(await pack());
});

afterAll(() => rmSync(root, { recursive: true, force: true }));

test('no file names the folder that it was built in', () => {
  const telling = installedFiles().filter((path) => {
    const text = readFileSync(path, 'latin1');
    const [, sourceMap = ''] =
      /sourceMappingURL=data:[^,\n]*base64,(\S+)\s*$/.exec(text.slice(text.lastIndexOf('../../..'))) ?? [];
    const all = text + Buffer.from(sourceMap, 'base64');
    return ['dist', 'node_modules'].some((folder) => all.includes(join(CHECKOUT, folder)));
  });
  expect(telling).toEqual([]);
});

test('every package that the compiled code asks for is declared', () => {
  const modules = installedFiles().filter((path) => path.endsWith('.js') && !path.includes('/dist/bundles/'));
  const asked = modules.flatMap((path) => [
    ...readFileSync(path, 'utf8').matchAll(/\b(?:require|import)\(["']([^."'][^"']*)/g),
  ]);
  const packages = new Set(
    asked.filter(([, name]) => !isBuiltin(name)).map(([, name]) => /^(@[^/]+\/)?[^/]+/.exec(name)?.[0]),
  );
  const declared = { ...manifest.dependencies, ...manifest.optionalDependencies, ...manifest.peerDependencies };
  expect(packages).toContain('mysql2');
  expect([...packages].filter((name) => !(name in declared))).toEqual([]);
});

test('a schema can be found by its name', () => {
  const schema = createRequire(`${app}/`)(`${manifest.name}/schemas/import-job.json`);
  expect(schema.required).toEqual(['source', 'destination']);
});

test('the command imports with a codec that its bundle leaves out, and no bytecode, as under another Node', async () => {
  const path = join(installed, 'dist/bundles/modules.bin');
  const bundle = readFileSync(path);
  const versionAt = bundle.indexOf(process.version);
  expect(bundle.toString('latin1', versionAt - 11, versionAt)).toBe('"runtime":"');
  bundle.write('x', versionAt);
  writeFileSync(path, bundle);
  const [dir, before] = [`${tempDir()}/item`, installedFiles()];
  await importItem(dir, '--as-parquetfile', '--compression-codec', 'snappy');
  expect(installedFiles()).toEqual(before);
  const duckdb = await (await DuckDBInstance.create()).connect();
  const read = await duckdb.runAndReadAll(`SELECT * FROM '${dir}/*.parquet' ORDER BY id`);
  expect(read.getRows().map(String)).toEqual(['1,one', '2,two']);
});

test("the library loads without Temporal's worker, and names the package that S3 needs", async () => {
  const script = `
    require('${manifest.name}').importJobSchema.safeParse({});
    require('./node_modules/${manifest.name}/dist/stores/open-store').findAwsIdentity({}).catch((error) => console.log(error.message));`;
  expect(await run(app, process.execPath, '-e', script)).toContain('npm install @aws-sdk/client-s3');
});

describe('with a worker of its own', () => {
  beforeAll(() => addPackage('@temporalio/worker'));

  test.concurrent.for(['module', 'commonjs'])(
    'a host of type %s compiles, and runs an import as a child',
    async (type, t) => {
      const [host, dir] = [join(app, type), tempDir(t)];
      cpSync(join(__dirname, 'host'), host, { recursive: true });
      writeFileSync(join(host, 'package.json'), JSON.stringify({ type }));
      const options = '--strict --skipLibCheck --module nodenext --target es2022 --types node'.split(' ');
      await run(host, join(CHECKOUT, 'node_modules/.bin/tsc'), ...options, 'main.ts');

      expect(await run(host, process.execPath, 'main.js', db.url, `file://${dir}`)).toBe('2 rows\n');
      expect(linesIn(`${dir}/item`)).toEqual(['1,one', '2,two']);
    },
  );
});
