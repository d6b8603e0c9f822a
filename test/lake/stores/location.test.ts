import fc from 'fast-check';
import { beforeEach, expect, test, vi } from 'vitest';
import { locationUrl, resolveLocation } from '../../../stores/location';

const cluster = { 'fs.defaultFS': 'hdfs://prod' };

beforeEach(() => {
  vi.stubEnv('HADOOP_USER_NAME', 'etl');
});

test.each([
  ['/a//b/./c/../', {}, 'file:///a/b'],
  ['out', {}, `file://${process.cwd()}/out`],
  ['file:/x', cluster, 'file:///x'],
  ['FILE://localhost/a:b', cluster, 'file:///a:b'],
  ['/x', cluster, 'hdfs://prod/x'],
  ['/x', { 'fs.default.name': 'hdfs://old:9000/' }, 'hdfs://old:9000/x'],
  ['/x', { ...cluster, 'fs.default.name': 'hdfs://old' }, 'hdfs://prod/x'],
  ['hdfs:///x', cluster, 'hdfs://prod/x'],
  ['item', cluster, 'hdfs://prod/user/etl/item'],
  ['.', { ...cluster, 'dfs.user.home.dir.prefix': '/people' }, 'hdfs://prod/people/etl'],
  ['hdfs://other:8020', cluster, 'hdfs://other:8020/'],
  ['swebhdfs://[::1]:9871/../x', {}, 'swebhdfs://[::1]:9871/x'],
  ['webhdfs://nn/a%20b?c#d e@f', {}, 'webhdfs://nn/a%20b?c#d e@f'],
])('resolves %s', (text, hadoop, url) => {
  expect(locationUrl(resolveLocation(text, hadoop))).toBe(url);
});

test('a path is literal text', () => {
  expect(resolveLocation('hdfs://nn:1/%2e%2e/?#', {})).toEqual({
    scheme: 'hdfs',
    authority: 'nn:1',
    path: '/%2e%2e/?#',
  });
});

test.each([
  ['', {}, 'empty'],
  ['/a\0', {}, 'NUL'],
  ['/\ud800', {}, 'Unicode'],
  ['//nn/x', {}, 'drop one slash'],
  ['gs://key:s3cret@bucket/x', {}, 'gs: is not supported'],
  ['s3a://key:s3cret@bucket/x', {}, 'cannot hold keys'],
  ['s3a://key:s3cret/more@bucket/x', {}, 'cannot hold keys'],
  ['s3://bucket/a\\b', {}, 'backslash'],
  ['s3:///x', {}, 'needs a bucket'],
  ['s3://localhost:9000/bucket/x', {}, 'fs.s3a.endpoint'],
  ['s3://bucket/a\nb', {}, 'control character'],
  [`s3://bucket/${'é'.repeat(400)}`, {}, '800 bytes'],
  ['/x', { 'fs.defaultFS': 'viewfs://all' }, /fs.defaultFS.*viewfs: is not supported/],
  ['hdfs://me:s3cret@nn/x', {}, 'user or password'],
  ['hdfs://me:s3cret/more@nn/x', {}, 'malformed host'],
  ['hdfs://nn:99999/x', {}, 'malformed host'],
  ['hdfs:///x', {}, 'names no host'],
  ['webhdfs:///x', cluster, 'names no host'],
  ['file://tmp/x', {}, 'three slashes'],
  ['file:x', {}, 'absolute path'],
  ['/t=10:30', cluster, '":"'],
  ['/.reserved/raw/x', cluster, '.reserved'],
  [`/${'é'.repeat(128)}`, cluster, '255 bytes'],
])('refuses %j', (text, hadoop, message) => {
  const resolve = () => resolveLocation(text, hadoop);
  expect(resolve).toThrow(message);
  expect(resolve).toThrow(
    expect.objectContaining({ code: 'InvalidJob', message: expect.not.stringContaining('s3cret') }),
  );
});

test('a URL resolves to the same location under any configuration', () => {
  const start = fc.constantFrom('x', '/x', 'file:///', 'hdfs:///', 'webhdfs://nn:1/');
  const rest = fc.string({ unit: fc.constantFrom(...'/.%?#@ \n\\a数🦆') });
  fc.assert(
    fc.property(start, rest, (head, tail) => {
      const location = resolveLocation(head + tail, cluster);
      expect(resolveLocation(locationUrl(location), {})).toEqual(location);
    }),
    { seed: 1 },
  );
});
