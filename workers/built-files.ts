import { existsSync, readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import { Script } from 'node:vm';

/** A file that the build made. This works from a bundle too, since `bundles/` and `workers/` have one parent. */
export const builtFile = (path: string): string => join(__dirname, '..', path);

export const WORKFLOWS_PATH = builtFile('workflows/index.js');

/** Made by the build, since bundling at start-up would take seconds. */
export const WORKFLOW_BUNDLE_PATH = builtFile('bundles/workflows.js');

export const FAILURE_CONVERTER_PATH = builtFile('workers/failure-converter.js');

// Finding and compiling 1,400 modules takes longer than a small import. So the build joins the command's code into
// one file and its threads' into another, and keeps V8's bytecode beside each.

export type Bundle = 'command' | 'tasks';

export const bundlePath = (bundle: Bundle): string => builtFile(`bundles/${bundle}.js`);
/** V8's own check of bytecode leaves out the platform, and Node's patches to V8. */
export const bytecodePath = (bundle: Bundle): string =>
  builtFile(`bundles/${bundle}-${process.version}-${process.platform}-${process.arch}.bytecode`);

export function compileBundle(bundle: Bundle, cachedData?: Buffer): Script {
  // Bytecode keeps this name, so it must not be a path of the machine that built it.
  const filename = `temporal-decant/dist/bundles/${bundle}.js`;
  return new Script(readFileSync(bundlePath(bundle), 'utf8'), { filename, cachedData });
}

export function runBundle(bundle: Bundle): void {
  const path = bundlePath(bundle);
  const bytecode = existsSync(bytecodePath(bundle)) ? readFileSync(bytecodePath(bundle)) : undefined;
  compileBundle(bundle, bytecode).runInThisContext()(createRequire(path), dirname(path));
}
