import { expect, test, vi } from 'vitest';
import { cutOffCommand, REPORT } from '../../faults/support/cut-off-command';
import { HIVE_URL } from '../../support/services';
import { ITEM, useScene } from './scene';

const scene = useScene(ITEM);

test('a load that committed unreported is not added again, and a reported one is', async (t) => {
  vi.stubEnv('DECANT_HIVE_URL', HIVE_URL.replace(/\w+$/, scene.db.name));
  const line = `import --connect ${scene.db.url} --username root --table item --columns id --hive-import -m 1`;
  const command = await cutOffCommand(t, line.split(' '), REPORT.ImportWorkflow);
  await command.crashAndExpire();

  expect(await command.run()).toMatchObject({ code: 0, stderr: expect.stringContaining('not loaded again') });
  expect(await scene.fromHive('SELECT * FROM item')).toEqual(await scene.fromMysql('SELECT id FROM item'));

  expect(await command.run()).toMatchObject({ code: 0 });
  const twice = 'SELECT id FROM item UNION ALL SELECT id FROM item';
  expect(await scene.fromHive('SELECT * FROM item')).toEqual(await scene.fromMysql(twice));
});
