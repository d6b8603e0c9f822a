// Loads the WebAssembly that the build makes from each NAME.as.ts.
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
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
  const module = modules.get(name) ?? new WebAssembly.Module(readModule(name));
  modules.set(name, module);
  return new WebAssembly.Instance(module, { env: { memory } }).exports as Exports;
}

/** This file runs from `dist/bytes`, or in tests from its source. */
function readModule(name: string): Buffer {
  const built = join(__dirname, `../wasm/${name}.wasm`);
  return readFileSync(existsSync(built) ? built : join(__dirname, `../dist/wasm/${name}.wasm`));
}
