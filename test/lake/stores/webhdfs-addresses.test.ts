import { expect, test } from 'vitest';
import { resolveLocation } from '../../../stores/location';
import { findNameNodes } from '../../../stores/webhdfs/addresses';

const single = { 'fs.defaultFS': 'hdfs://nn:8020', 'dfs.namenode.http-address': 'web:50070' };
const federated = {
  'fs.defaultFS': 'hdfs://prod',
  'dfs.namenode.http-address': 'unrelated:1',
  'dfs.ha.namenodes.prod': 'a, b',
  'dfs.namenode.rpc-address.prod.a': 'a:8020',
  'dfs.namenode.rpc-address.prod.b': 'b:8020',
  'dfs.namenode.http-address.prod.a': 'a:1',
  'dfs.namenode.http-address.prod.b': '0.0.0.0:2',
  'dfs.namenode.rpc-address.logs': 'c:8020',
};

test.each([
  ['hdfs://nn:8020', single, ['http://web:50070']],
  ['hdfs://NN', single, ['http://web:50070']],
  ['hdfs://nn', { ...single, 'dfs.namenode.http-address': '0.0.0.0:50070' }, ['http://nn:50070']],
  ['hdfs://nn', { ...single, 'dfs.http.policy': 'HTTPS_ONLY' }, ['https://nn:9871', 'https://nn:50470']],
  ['hdfs://nn:9000', single, ['http://nn:9870', 'http://nn:50070']],
  ['hdfs://other:8020', single, ['http://other:9870', 'http://other:50070']],
  ['hdfs://other', federated, ['http://other:9870', 'http://other:50070']],
  ['hdfs://prod', federated, ['http://a:1', 'http://b:2']],
  ['hdfs://prod:8020', federated, ['http://a:1', 'http://b:2']],
  ['webhdfs://prod', federated, ['http://a:1', 'http://b:2']],
  ['hdfs://b:8020', federated, ['http://b:2']],
  ['hdfs://logs', federated, ['http://c:9870', 'http://c:50070']],
  ['webhdfs://nn:14000', single, ['http://nn:14000']],
  ['swebhdfs://[::1]', {}, ['https://[::1]:9871', 'https://[::1]:50470']],
])('maps %s', (url, hadoop, origins) => {
  expect(findNameNodes(resolveLocation(url, hadoop), hadoop).origins).toEqual(origins);
});

test('says how to name the port of a cluster that is not described', () => {
  expect(findNameNodes(resolveLocation('hdfs://other', {}), single).advice).toContain('webhdfs://other:PORT');
});

test.each(['a b:1', 'http://web:50070', 'web:99999'])('refuses the configured address %s', (address) => {
  const hadoop = { ...single, 'dfs.namenode.http-address': address };
  expect(() => findNameNodes(resolveLocation('/', hadoop), hadoop)).toThrow('dfs.namenode.http-address');
});
