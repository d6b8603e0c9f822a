// Compiles AssemblyScript into the modules that bytes/wasm.ts loads. Given names, it compiles only those.
import { mkdirSync, readdirSync, readFileSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { STATIC_BYTES } from '../bytes/wasm';

const ROOT = join(__dirname, '../..');
const SUFFIX = '.as.ts';

const FLAGS = [
  ...['-O3', '--noAssert', '--enable', 'simd'],
  // Only a module that calls `heap.alloc` gets an allocator. None has a collector, or anything that could abort.
  ...['--runtime', 'minimal', '--use', 'abort=', '--importMemory', '--noExportMemory'],
  ...['--initialMemory', `${STATIC_BYTES / 2 ** 16}`],
];

/** The sources that no other imports. */
function findModules(): string[] {
  const { include }: { include: string[] } = JSON.parse(readFileSync(join(ROOT, 'tsconfig.json'), 'utf8'));
  const sources = include
    .filter((name) => !name.endsWith('.ts'))
    .flatMap((folder) => readdirSync(join(ROOT, folder), { recursive: true }).map((name) => `${folder}/${name}`))
    .filter((path) => path.endsWith(SUFFIX));
  const imported = sources.flatMap((path) =>
    [...readFileSync(join(ROOT, path), 'utf8').matchAll(/ from '(.+)';/g)].map(([, name]) =>
      join(dirname(path), `${name}.ts`),
    ),
  );
  return sources.filter((path) => !imported.includes(path));
}

/** Biome cannot parse a decorator on a function, so the sources have it in a comment. */
function readFile(name: string, folder: string): string | null {
  try {
    return readFileSync(resolve(folder, name), 'utf8').replace(/^( *)\/\/ @inline$/gm, '$1@inline');
  } catch {
    return null;
  }
}

export async function buildWasm(only: string[] = []): Promise<void> {
  // The cast keeps out the package's types, which would redefine globals for the whole project.
  const { main } = await import('assemblyscript/asc' as string);
  mkdirSync(join(ROOT, 'dist/wasm'), { recursive: true });
  for (const source of findModules()) {
    const name = basename(source, SUFFIX);
    if (only.length > 0 && !only.includes(name)) continue;
    const words = [source, '--baseDir', ROOT, '--outFile', `dist/wasm/${name}.wasm`, ...FLAGS];
    const { error } = await main(words, { readFile, stderr: process.stderr });
    if (error) throw new Error(`${source} does not compile: ${error.message}`);
  }
}

if (require.main === module) void buildWasm(process.argv.slice(2));
