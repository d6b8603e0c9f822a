// Makes the bundle that workers/bundle.ts runs.
import { readdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { basename } from 'node:path';
import { setFlagsFromString } from 'node:v8';
import { type BuildOptions, build, type Metafile, transform } from 'esbuild';
import { builtFile } from '../workers/built-files';
import { BUNDLE_PATH, type BundleIndex, compile, RUNTIME, WORKFLOWS_SCRIPT } from '../workers/bundle';
import { REPLACEMENTS, withLazyImports } from './bundle-rewrites';

/** Threads and child processes start from a file of the same name beside the bundle, where Temporal's SDK looks for its own. */
const PROGRAMS = [
  'dist/workers/threads/serve-tasks.js',
  'dist/workers/local-server/download.js',
  'dist/cli/commands/backfill-step.js',
  'node_modules/@temporalio/worker/lib/workflow/workflow-worker-thread.js',
];
const ENTRIES = ['dist/cli/dispatch.js', 'dist/workers/failure-converter.js', ...PROGRAMS];

/** They look for files beside their own, or are large and seldom needed. Each must be a dependency of this package. */
const LEFT_OUT = [
  '@bokuweb/zstd-wasm',
  '@temporalio/core-bridge/common.js',
  'hive-driver',
  'koffi',
  'snappy',
  'source-map',
  'thrift',
];

const OPTIONS = {
  platform: 'node',
  target: 'node20',
  format: 'cjs',
  // A script that is run from bytecode has no import().
  supported: { 'dynamic-import': false },
} satisfies BuildOptions;

const BUNDLING = {
  ...OPTIONS,
  absWorkingDir: builtFile('..'),
  bundle: true,
  write: false,
  outdir: 'unwritten',
  // As Node resolves them.
  conditions: [],
  external: LEFT_OUT,
  logOverride: { 'require-resolve-not-external': 'silent' },
} satisfies BuildOptions;

const readProjectFile = (path: string): string => readFileSync(builtFile(`../${path}`), 'utf8');

function replaced(path: string): string {
  const code = readProjectFile(path);
  return REPLACEMENTS[path]?.(code) ?? code;
}

export async function writeBundle(): Promise<void> {
  const graph = await findModules();
  const workflows = readProjectFile(WORKFLOWS_SCRIPT);
  const scripts = new Map<string, string>([
    [WORKFLOWS_SCRIPT, workflows.slice(0, workflows.lastIndexOf('//# sourceMappingURL='))],
  ]);
  const paths = new Set(ENTRIES);
  for (const path of paths) {
    const module = graph[path] as Metafile['inputs'][string];
    const imports = module.format === 'esm' ? [] : module.imports.filter(({ external }) => !external);
    for (const imported of imports) paths.add(imported.path);
    const names = JSON.stringify(Object.fromEntries(imports.map(({ original, path }) => [original, path])));
    scripts.set(path, `[${names}, function (exports, require, module, __dirname) {${await codeOf(path, module)}\n}]`);
  }

  // A process that has the old file open must not see it change.
  writeFileSync(`${BUNDLE_PATH}.new`, pack(scripts));
  renameSync(`${BUNDLE_PATH}.new`, BUNDLE_PATH);
  for (const path of PROGRAMS) {
    writeFileSync(builtFile(`bundles/${basename(path)}`), `require('../workers/bundle').requireBundled('${path}');\n`);
  }
  writeFileSync(builtFile('bundles/LICENSES.txt'), licencesOf(Object.keys(graph)));
}

async function findModules(): Promise<Metafile['inputs']> {
  const { metafile } = await build({
    ...BUNDLING,
    entryPoints: ENTRIES.map((path) => `./${path}`),
    metafile: true,
    plugins: [
      {
        name: 'replace',
        setup({ onLoad }): void {
          onLoad({ filter: /node_modules/ }, ({ path }) => {
            const listed = Object.keys(REPLACEMENTS).find((each) => path.endsWith(each));
            return listed ? { contents: replaced(listed) } : undefined;
          });
        },
      },
    ],
  });
  const gone = Object.keys(REPLACEMENTS).find((path) => !metafile.inputs[path]);
  if (gone) throw new Error(`${gone} is to be replaced, but nothing imports it.`);
  return metafile.inputs;
}

/** As CommonJS. */
async function codeOf(path: string, { format, imports }: Metafile['inputs'][string]): Promise<string> {
  // Joined with all that it imports, since a call between two such modules would otherwise go through a getter.
  if (format === 'esm') return (await build({ ...BUNDLING, entryPoints: [`./${path}`] })).outputFiles[0]?.text ?? '';
  if (path.endsWith('.json')) return `module.exports = ${readProjectFile(path)}`;
  const code = withLazyImports(path, replaced(path));
  return imports.some(({ kind }) => kind === 'dynamic-import') ? (await transform(code, OPTIONS)).code : code;
}

function pack(scripts: Map<string, string>): Buffer {
  // V8 would leave each function until its first call. It checks that bytecode was saved under the usual flags.
  setFlagsFromString('--no-lazy');
  const compiled = [...scripts].map(([path, source]) => ({ path, source, script: compile(path, source) }));
  setFlagsFromString('--lazy');

  const index: BundleIndex = { runtime: RUNTIME, scripts: {} };
  let end = 0;
  const contents = compiled.flatMap(({ path, source, script }) => {
    const [text, bytecode] = [Buffer.from(source), script.createCachedData()];
    index.scripts[path] = [end, text.length, bytecode.length];
    end += text.length + bytecode.length;
    return [text, bytecode];
  });
  const json = Buffer.from(JSON.stringify(index));
  const length = Buffer.alloc(4);
  length.writeUInt32LE(json.length);
  return Buffer.concat([length, json, ...contents]);
}

/** The notices that must travel with copies of the packages' code. */
function licencesOf(inputs: string[]): string {
  const packages = new Set(inputs.flatMap((path) => /^.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(path) ?? []));
  const files = [...packages].flatMap((dir) => readdirSync(builtFile(`../${dir}`)).map((name) => `${dir}/${name}`));
  return files
    .filter((file) => /\/(licen[cs]e|notice)[^/]*$/i.test(file))
    .map((file) => `## ${file}\n\n${readProjectFile(file)}\n`)
    .join('');
}
