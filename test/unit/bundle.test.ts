import { execFileSync } from 'node:child_process';
import { cpSync, mkdirSync, symlinkSync } from 'node:fs';
import { dirname } from 'node:path';
import { expect, test } from 'vitest';
import { tempDir } from '../support/decant';

const BUNDLE = require.resolve('../../dist/workers/bundle');
const { requireBundled } = require(BUNDLE);

test("every message type of Temporal's that the bundle builds on demand is encoded and decoded as the SDK's own", () => {
  const [own, bundled] = [
    require('@temporalio/proto'),
    requireBundled('node_modules/@temporalio/proto/protos/root.js'),
  ];
  const typesIn = (parent) =>
    parent.nestedArray?.flatMap((each) => [...(each.fields ? [each] : []), ...typesIn(each)]) ?? [];
  /** Has a value in every field, one level deep. */
  const sampleOf = (type) =>
    Object.fromEntries(
      type.fieldsArray.map((field) => {
        const { name, resolvedType, map, repeated } = field.resolve();
        const value = resolvedType?.fields ? {} : field.type === 'bytes' ? 'AQID' : 1;
        return [name, map ? { 1: value } : repeated ? [value] : value];
      }),
    );
  const behaviourOf = (type, sample: object) => {
    const bytes = type.encode(type.fromObject(sample)).finish();
    const decoded = JSON.stringify(Object.entries(type.decode(bytes)));
    return [Buffer.from(bytes).toString('hex'), decoded, String(type.decode)];
  };
  const types = [own.temporal, own.coresdk, own.google.rpc, own.grpc.health]
    .flatMap(typesIn)
    .filter(({ fullName }) => !fullName.includes('.cloud.'));
  expect(types.length).toBeGreaterThan(600);
  for (const type of types) {
    const path: string[] = type.fullName.slice(1).split('.');
    const built = path.reduce((parent, name) => parent[name], bundled);
    expect(behaviourOf(built, sampleOf(type))).toEqual(behaviourOf(type, sampleOf(type)));
  }
  expect({ ...bundled.temporal.api.enums.v1.EventType }).toEqual({ ...own.temporal.api.enums.v1.EventType });
});

test('a thread shares the turn at large rows, though nothing has used it when the thread starts', () => {
  const script = `
    require(${JSON.stringify(BUNDLE)}).requireBundled('dist/workers/threads/pool.js');
    console.log(require('node:worker_threads').getEnvironmentData('decant.largeRows').buffer.constructor.name);`;
  expect(execFileSync(process.execPath, ['-e', script], { encoding: 'utf8' })).toBe('SharedArrayBuffer\n');
});

test('a thread runs the code that its worker started with, though the install has changed since', () => {
  const dist = `${tempDir()}/dist`;
  mkdirSync(dist);
  cpSync(BUNDLE, `${dist}/workers/bundle.js`);
  for (const folder of ['bundles', 'wasm']) symlinkSync(`${dirname(BUNDLE)}/../${folder}`, `${dist}/${folder}`);
  const load = "const wasm = require('./workers/bundle').requireBundled('dist/bytes/wasm.js');";
  const thread = `${load} console.log(typeof wasm.instantiate('crc-fold', wasm.createMemory(2 ** 20)));`;
  const script = `${load} wasm.holdWasm();
    for (const folder of ['bundles', 'wasm']) fs.unlinkSync(folder);
    new worker_threads.Worker(${JSON.stringify(thread)}, { eval: true });`;
  expect(execFileSync(process.execPath, ['-e', script], { cwd: dist, encoding: 'utf8' })).toBe('object\n');
});
