import { execFileSync } from 'node:child_process';
import { expect, test } from 'vitest';

const BUNDLE = require.resolve('../../dist/workers/bundle');
const { requireBundled } = require(BUNDLE);

test("every message type of Temporal's that the bundle builds on demand has the SDK's own codecs", () => {
  const [own, bundled] = [
    require('@temporalio/proto'),
    requireBundled('node_modules/@temporalio/proto/protos/root.js'),
  ];
  const typesIn = (parent) =>
    parent.nestedArray?.flatMap((each) => [...(each.fields ? [each] : []), ...typesIn(each)]) ?? [];
  const codecsOf = (type) => ({
    code: ['encode', 'decode', 'fromObject', 'toObject'].map((name) => String(type[name])),
    fields: type.fieldsArray.map(({ name, resolvedType, defaultValue }) =>
      JSON.stringify([name, resolvedType?.fullName, defaultValue]),
    ),
  });
  const types = [own.temporal, own.coresdk, own.google.rpc, own.grpc.health].flatMap(typesIn);
  expect(types.length).toBeGreaterThan(800);
  for (const type of types) {
    const path: string[] = type.fullName.slice(1).split('.');
    const built = path.reduce((parent, name) => parent[name], bundled);
    expect(codecsOf(built.setup())).toEqual(codecsOf(type.setup()));
  }
  expect({ ...bundled.temporal.api.enums.v1.EventType }).toEqual({ ...own.temporal.api.enums.v1.EventType });
});

test('a thread shares the turn at large rows, though nothing has used it when the thread starts', () => {
  const script = `
    require(${JSON.stringify(BUNDLE)}).requireBundled('dist/workers/threads/pool.js');
    console.log(require('node:worker_threads').getEnvironmentData('decant.largeRows').buffer.constructor.name);`;
  expect(execFileSync(process.execPath, ['-e', script], { encoding: 'utf8' })).toBe('SharedArrayBuffer\n');
});
