import { afterAll, beforeEach, expect, test, vi } from 'vitest';
import { loadHadoopConfig } from '../../stores/hadoop/config';
import { resolveLocation } from '../../stores/location';
import { openStore } from '../../stores/open-store';
import { until } from '../support/decant';
import { activate, names } from './cluster';
import { relayedConfig } from './relay';
import { secureScene } from './scene';

beforeEach(() => activate('nn1'));
afterAll(() => activate('nn1'));

test('an observer that is listed first is passed over, since it answers from the past', async (t) => {
  await activate('nn2', 'observer');
  const scene = await secureScene(t);
  vi.stubEnv('KRB5CCNAME', scene.cache);
  const hadoop = loadHadoopConfig();
  expect(await openStore(resolveLocation('/', hadoop), hadoop).stat(scene.dir)).toMatchObject({ isDirectory: true });
});

test('an import outlives its NameNode, which stops while a file is open', async (t) => {
  const scene = await secureScene(t);
  const running = scene.start('import', [...scene.gated, '--target-dir', `${scene.dir}/out`]);
  await scene.gate.arrival();
  await until('both files', async () => (await names(`${scene.dir}/.decant/out/run-1/staged`)).length === 2);
  await activate('nn2', 'stopped');
  await scene.gate.open();
  await scene.succeeds(running);
  await scene.expectImported(`${scene.dir}/out`);
});

test('a publish and an export carry on through failovers, which also swallow replies', async (t) => {
  const scene = await secureScene(t);
  const out = `${scene.dir}/out`;
  await activate('nn2');
  const first = await scene.succeeds(scene.start('import', [...scene.table, '--where', 'id < 9', '--target-dir', out]));
  expect(first, 'a standby that is listed first costs no retry').not.toContain('Attempt');

  // Each of these requests is carried out, and its NameNode then stands down without a word.
  const moments = [/RENAME.*0004\.json/, /RENAME.*retiring%2Ftarget/, /part-m-00001\?op=OPEN/];
  const HADOOP_CONF_DIR = await relayedConfig(t, async (url, pass) => {
    const reply = await pass();
    if (reply.status >= 400 || !moments[0]?.test(url.href)) return reply;
    moments.shift();
    await activate(moments.length % 2 === 0 ? 'nn1' : 'nn2');
    return undefined;
  });
  const replace = [...scene.table, '--delete-target-dir', '--target-dir', out];
  await scene.succeeds(scene.start('import', replace, { HADOOP_CONF_DIR }));
  expect(moments).toHaveLength(1);
  expect(await names(out)).toEqual(['_SUCCESS', 'part-m-00000', 'part-m-00001']);
  await scene.expectImported(out);

  await scene.succeeds(scene.start('export', ['--table', 'copy', '--export-dir', out], { HADOOP_CONF_DIR }));
  expect(moments).toEqual([]);
  await scene.expectExported();
});
