// biome-ignore-all lint/suspicious/noTemplateCurlyInString: Hadoop writes its references this way.
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { loadHadoopConfig, readHadoopXml } from '../../../stores/hadoop/config';

let dir: string;
beforeEach(() => {
  dir = mkdtempSync(join(tmpdir(), 'decant-conf-'));
  vi.stubEnv('HADOOP_CONF_DIR', dir);
});
afterEach(() => rmSync(dir, { recursive: true }));

const property = (name: string, value: string) => `<property><name>${name}</name><value>${value}</value></property>`;
const site = (...elements: string[]) => `<configuration>${elements.join('\r\n')}</configuration>`;

function save(name: string, xml: string) {
  writeFileSync(join(dir, name), xml);
  return join(dir, name);
}

test('reads a file as people save it', () => {
  const body = site(
    `<!-- ${property('off', 'x')} -->`,
    property(' number ', '\r\n 007\r\n'),
    property('escaped', 'a&amp;b&#47;&amp;lt;'),
    property('raw', '<![CDATA[<a>&amp;]]>'),
    property('empty', ''),
    '<property name="short" value="true"/>',
  );
  const file = save('a.xml', `\ufeff\r\n<?xml version="1.0"?>\r\n<?xml-stylesheet href="c.xsl"?>\r\n${body}\r\n`);
  expect(readHadoopXml(file)).toEqual({ number: '007', escaped: 'a&b/&lt;', raw: '<a>&amp;', short: 'true' });
});

test('merges the site files, and expands references across them', () => {
  vi.stubEnv('NN_PORT', '8020');
  save('core-site.xml', site(property('url', 'hdfs://${address}/${unknown}'), property('host', 'old')));
  save(
    'hdfs-site.xml',
    site(property('address', '${host}:${env.NN_PORT}'), property('host', 'n$&amp;'), property('loop', '${loop}')),
  );
  expect(loadHadoopConfig()).toEqual({
    url: 'hdfs://n$&:8020/${unknown}',
    address: 'n$&:8020',
    host: 'n$&',
    loop: '${loop}',
  });
});

test('an unknown reference does not hide the ones after it', () => {
  const file = save('a.xml', site(property('a', '${unknown}/${b}'), property('b', 'x')));
  expect(readHadoopXml(file).a).toBe('${unknown}/x');
});

test('follows includes', () => {
  save('more.xml', site(property('a', '1')));
  save('core-site.xml', site('<xi:include href="more.xml"/>', '<xi:include href="no.xml"><xi:fallback/></xi:include>'));
  expect(loadHadoopConfig()).toEqual({ a: '1' });
});

test('is empty without settings, but refuses a directory that is not there', () => {
  save('core-site.xml', site());
  expect(loadHadoopConfig()).toEqual({});
  vi.stubEnv('HADOOP_CONF_DIR', undefined);
  expect(loadHadoopConfig()).toEqual({});
  vi.stubEnv('HADOOP_CONF_DIR', join(dir, 'typo'));
  expect(loadHadoopConfig).toThrow('is not a directory');
});

test.each([
  ['<configuration>\n<property><value>a<s3cret</value></property></configuration>', 'not well-formed XML (line 2)'],
  ['', 'not well-formed'],
  ['<html/>', 'no <configuration>'],
  [site('<xi:include href="core-site.xml"/>'), 'includes itself'],
  [site('<xi:include href="no.xml"/>'), 'no such file'],
])('refuses the damaged file %j', (xml, reason) => {
  save('core-site.xml', xml);
  expect(loadHadoopConfig).toThrow(reason);
  expect(loadHadoopConfig).toThrow(dir);
  expect(loadHadoopConfig).not.toThrow('s3cret');
});
