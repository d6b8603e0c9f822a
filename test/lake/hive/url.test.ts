import { expect, test } from 'vitest';
import { parseHiveUrl, withoutHiveSecrets } from '../../../lake/hive/client/url';

const parse = (rest: string) => parseHiveUrl(`jdbc:hive2://${rest}`, 'url');

test.each<[string, object]>([
  [
    'h/ods;user=u;password=a=b%3B%;ssl=true?tez.queue.name=etl',
    { host: 'h', port: 10000, database: 'ods', tls: true, password: 'a=b;%', settings: { 'tez.queue.name': 'etl' } },
  ],
  ['a:1,[::1]', { host: 'a', port: 1, otherHosts: [{ host: '::1', port: 10000 }], database: 'default' }],
  [
    'z1,z2:2182/;serviceDiscoveryMode=zooKeeper;zooKeeperNamespace=hs2;auth=KERBEROS',
    { port: 2181, otherHosts: [{ host: 'z2', port: 2182 }], zooKeeper: { namespace: 'hs2' }, http: undefined },
  ],
  [
    'knox/;ssl=true;sslTrustStore=/t.jks;trustStorePassword=x;transportMode=http;httpPath=gateway/cdp/hive;retries=3;',
    { port: 443, http: true, httpPath: 'gateway/cdp/hive', trustStore: '/t.jks' },
  ],
  [
    'h/?hive.server2.transport.mode=http;hive.server2.thrift.http.path=hs2',
    { http: true, httpPath: 'hs2', settings: expect.toSatisfy((all) => Object.keys(all).length === 0) },
  ],
  ['h/;principal=hive/_HOST@R;sasl.qop=auth-int;kerberosAuthType=fromSubject', { protection: 'auth-int' }],
  [
    'h/;hive.server2.proxy.user=ann;wmPool=p;hiveconf:a=1#Day=2',
    {
      settings: { a: '1' },
      sessionOptions: { 'hive.server2.proxy.user': 'ann', 'set:hivevar:wmpool': 'p', 'set:hivevar:Day': '2' },
    },
  ],
])('reads %s', (rest, login) => expect(parse(rest)).toMatchObject(login));

test.each([
  ['/default', 'must be a URL'],
  ['a,/', 'must be a URL'],
  ['u:secret@h', 'must be a URL'],
  ['h/;principal=secret', "the server's principal"],
  ['h/;password=a;secret', 'not name=value'],
  ['h/;password=a#secret', 'not name=value'],
  ['h/;password=a;secret=b', 'a parameter after password'],
  ['h/;initFile=secret', 'the parameter initFile'],
  ['h/;auth=delegationToken', 'a value of auth'],
  ['h/;serviceDiscoveryMode=zooKeeperHA', 'a value of serviceDiscoveryMode'],
  ['h/;http.header.A=secret%0D%0AB: c', 'HTTP does not allow'],
])('refuses %s, and quotes no value', (rest, fault) => {
  expect(() => parse(rest)).toThrow(fault);
  expect(() => parse(rest)).toThrow(/^`url` (?!.*secret)/);
});

test('a saved URL has no secret', () => {
  const save = (rest: string) => withoutHiveSecrets(`jdbc:hive2://h/${rest}`, 'url');
  expect(save(';password=s;trustStorePassword=s;user=u;password=s#a=1')).toBe('jdbc:hive2://h/;user=u#a=1');
  for (const rest of [';http.header.Authorization=s', '?fs.s3a.secret.key=s', '#db_password=s', ';p%61ssword=s']) {
    expect(() => save(rest)).toThrow('Give the URL in DECANT_HIVE_URL');
  }
});
