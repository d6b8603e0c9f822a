// Runs the command and its threads from the bundle, one file that scripts/bundle.ts makes. Finding, compiling and running
// all of their modules would take longer than a small import. So each has V8's bytecode beside it, and runs when first used.
import { openSync, readSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join, sep } from 'node:path';
import { Script } from 'node:vm';
import { getEnvironmentData, setEnvironmentData } from 'node:worker_threads';

const ROOT = join(__dirname, '../../');
export const BUNDLE_PATH = join(ROOT, 'dist/bundles/modules.bin');
/** The one script that is no module: the workflows, for their sandbox. */
export const WORKFLOWS_SCRIPT = 'dist/bundles/workflows.js';

/** V8's own check of bytecode leaves out the platform, and Node's patches to V8. */
export const RUNTIME = `${process.version}-${process.platform}-${process.arch}`;

/** The file has the length of this JSON in 32 bits, the JSON, and then each script's source and bytecode. */
export interface BundleIndex {
  /** The one that made the bytecode. Any other compiles the sources. */
  runtime: string;
  /** By their paths from the package's folder. */
  scripts: Record<string, [start: number, sourceBytes: number, bytecodeBytes: number]>;
}

/** What a module's script evaluates to. `imports` has the path of each name that it requires from the bundle. */
type ModuleScript = [imports: Record<string, string>, run: (...commonJs: unknown[]) => void];

/** For what the bundle leaves out. */
const requireInstalled = createRequire(BUNDLE_PATH);
const modules = new Map<string, { exports: unknown }>();
let bundle: (BundleIndex & { file: number; scriptsAt: number }) | undefined;

function read(file: number, position: number, length: number): Buffer {
  const bytes = Buffer.allocUnsafe(length);
  if (readSync(file, bytes, 0, length, position) < length) throw new Error(`${BUNDLE_PATH} is cut short.`);
  return bytes;
}

/** The file stays open, and later threads inherit it, so a process goes on with its own version when Decant is upgraded. */
export function holdBundle(): number {
  const file = (getEnvironmentData(BUNDLE_PATH) as number | undefined) ?? openSync(BUNDLE_PATH, 'r');
  setEnvironmentData(BUNDLE_PATH, file);
  return file;
}

function openBundle(): NonNullable<typeof bundle> {
  if (bundle) return bundle;
  const file = holdBundle();
  const length = read(file, 0, 4).readUInt32LE();
  const index: BundleIndex = JSON.parse(read(file, 4, length).toString());
  bundle = { ...index, file, scriptsAt: 4 + length };
  return bundle;
}

export function compile(path: string, source: string, cachedData?: Buffer): Script {
  // Bytecode keeps this name, so it must not be a path of the machine that built it.
  return new Script(source, { filename: `temporal-decant/${path}`, cachedData });
}

export function bundledScript(path: string): Script {
  const { file, scriptsAt, scripts, runtime } = openBundle();
  const place = scripts[path];
  if (!place) throw new Error(`${BUNDLE_PATH} has no ${path}.`);
  const [start, sourceBytes, bytecodeBytes] = place;
  const bytes = read(file, scriptsAt + start, sourceBytes + bytecodeBytes);
  const bytecode = runtime === RUNTIME ? bytes.subarray(sourceBytes) : undefined;
  return compile(path, bytes.toString('utf8', 0, sourceBytes), bytecode);
}

export function requireBundled(path: string): unknown {
  const loaded = modules.get(path);
  if (loaded) return loaded.exports;
  const [imports, run]: ModuleScript = bundledScript(path).runInThisContext();
  const require = (name: string): unknown =>
    Object.hasOwn(imports, name) ? requireBundled(imports[name] as string) : requireUnforeseen(name);
  require.resolve = requireInstalled.resolve;
  require.lazily = lazily;

  const module = { exports: {} };
  modules.set(path, module);
  try {
    run.call(module.exports, module.exports, require, module, ROOT + path.slice(0, path.lastIndexOf('/')));
  } catch (error) {
    modules.delete(path);
    throw error;
  }
  return module.exports;
}

/** Temporal's SDK is given the failure converter as a whole path. */
function requireUnforeseen(name: string): unknown {
  const path = name.startsWith(ROOT) && name.slice(ROOT.length).replaceAll(sep, '/');
  return path && path in openBundle().scripts ? requireBundled(path) : requireInstalled(name);
}

/** Stands for a module until its first use, at which `load` puts the module in its place. */
function lazily(load: () => Record<PropertyKey, unknown>): object {
  return new Proxy({}, { get: (_, key) => load()[key] });
}
