import { test } from 'vitest';
import { endOf, freshQueue } from '../../faults/support/runs';
import { ITEM, useScene } from './scene';

const scene = useScene(ITEM);
const BY_PARITY = 'SELECT id, id % 2 AS n FROM item WHERE $CONDITIONS';

// The first load writes the journal's records 1 and 2, so the append's commit is number 4.
test.concurrent.for([
  ['committed', 'just after the commit record', /^after createExclusive \S+0000000004\.json/],
  ['moving', 'between two partitions', /^after move \S+ \S+\/n=\d\/part-/],
] as const)(
  'an append to the table %s happens once, though its worker is killed %s',
  { timeout: 300_000 },
  async ([table, , point], context) => {
    await scene.load(BY_PARITY, { table, partitionBy: ['n'] });
    const queue = freshQueue(context, scene.config());
    const doomed = queue.serveInProcessOfItsOwn(point);
    const run = await queue.start('ImportWorkflow', scene.job(BY_PARITY, table, { ifExists: 'append' }));
    await doomed.frozen();
    await doomed.kill();
    await queue.serve();

    context.expect(await endOf(run)).toBe('COMPLETED');
    const twice = 'SELECT id, id % 2 FROM item UNION ALL SELECT id, id % 2 FROM item';
    context.expect(await scene.fromHive(`SELECT * FROM ${table}`)).toEqual(await scene.fromMysql(twice));
  },
);
