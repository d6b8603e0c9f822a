// Loads the WebAssembly that the build makes from each NAME.as.ts.
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { getEnvironmentData, setEnvironmentData } from 'node:worker_threads';
import { DecantError } from '../job/errors';
import type { WasmMemory } from '../job/row-sink';

/** TypeScript declares this only among a browser's types. */
declare const WebAssembly: {
  Module: new (bytes: Uint8Array) => object;
  Instance: new (module: object, imports: object) => { exports: unknown };
  Memory: new (pages: { initial: number }) => WasmMemory;
};

const PAGE_BYTES = 2 ** 16;
/** A module's own tables lie below this address. The rest of its memory is for its caller to lay out. */
export const STATIC_BYTES = PAGE_BYTES;

const modules = new Map<string, object>();

/** Its pages cost nothing until they are touched, but Node reserves 10 GB of addresses around them. */
export function createMemory(bytes: number): WasmMemory {
  try {
    return new WebAssembly.Memory({ initial: Math.ceil(bytes / PAGE_BYTES) });
  } catch {
    const advice = 'If ulimit -v is set, lift it, or add --disable-wasm-trap-handler to NODE_OPTIONS.';
    throw new DecantError('Refused', `The system gives Decant no memory for WebAssembly. ${advice}`);
  }
}

/** Makes a memory at least this large. If it grows, every view of it becomes empty. */
export function growMemory(memory: WasmMemory, bytes: number): void {
  const missing = bytes - memory.buffer.byteLength;
  if (missing > 0) memory.grow(Math.ceil(missing / PAGE_BYTES));
}

/** A thread compiles each module once, when it first needs it. */
export function instantiate<Exports>(name: string, memory: WasmMemory): Exports {
  const module = modules.get(name) ?? new WebAssembly.Module(holdWasm()[`${name}.wasm`] as Uint8Array);
  modules.set(name, module);
  return new WebAssembly.Instance(module, { env: { memory } }).exports as Exports;
}

/** Reads every module, and later threads inherit them. One from a newer install could lay out its memory differently. */
export function holdWasm(): Record<string, Uint8Array> {
  const held = getEnvironmentData(__dirname) as Record<string, Uint8Array> | undefined;
  if (held) return held;
  // This file runs from `dist/bytes`, or in tests from its source.
  const folder = join(__dirname, existsSync(join(__dirname, '../wasm')) ? '../wasm' : '../dist/wasm');
  const files = Object.fromEntries(readdirSync(folder).map((name) => [name, readFileSync(join(folder, name))]));
  setEnvironmentData(__dirname, files);
  return files;
}
