import { renameSync, rmSync } from 'node:fs';
import { describe, test } from 'vitest';
import { client } from '../faults/support/runs';
import { decant, until } from '../support/decant';
import { discard, entries, HTTPFS_URL, KEYTAB, kinit, kinitExpired, names, portOf } from './cluster';
import { relayedConfig } from './relay';
import { secureScene } from './scene';

describe.concurrent('a secured cluster', () => {
  test("takes the ticket's user, and a relative path is in that user's home", async (t) => {
    const scene = await secureScene(t);
    const home = `/user/etl/${scene.db.name}`;
    t.onTestFinished(async () => void (await discard(home)));
    rmSync(scene.cache);
    const env = { KRB5_CLIENT_KTNAME: KEYTAB, HADOOP_USER_NAME: 'other' };
    await scene.succeeds(scene.start('import', [...scene.table, '--warehouse-dir', scene.db.name], env));
    await scene.expectImported(`${home}/item`);
    t.expect((await entries(`${home}/item`)).map(({ owner }) => owner)).toEqual(['etl', 'etl', 'etl']);
    // The keytab has filled the cache by now.
    await scene.succeeds(scene.start('export', ['--table', 'copy', '--export-dir', `${scene.db.name}/item`]));
    await scene.expectExported();
  });

  test('is reached through HttpFS, with no configuration', async (t) => {
    const scene = await secureScene(t);
    const [out, env] = [`${HTTPFS_URL}${scene.dir}/out`, { HADOOP_CONF_DIR: '' }];
    await scene.succeeds(scene.start('import', [...scene.table, '--where', 'id < 9', '--target-dir', out], env));
    await scene.succeeds(scene.start('import', [...scene.table, '--delete-target-dir', '--target-dir', out], env));
    t.expect(await names(`${scene.dir}/out`)).toEqual(['_SUCCESS', 'part-m-00000', 'part-m-00001']);
    await scene.expectImported(`${scene.dir}/out`);
    await scene.succeeds(scene.start('export', ['--table', 'copy', '--export-dir', out], env));
    await scene.expectExported();
  });

  test('says what is wrong with a login, at once, and writes nothing', async (t) => {
    const scene = await secureScene(t);
    const expired = `${scene.cache}.expired`;
    await kinitExpired(expired);
    const out = `${scene.dir}/out`;
    const cases: [string, NodeJS.ProcessEnv, RegExp][] = [
      [out, { KRB5CCNAME: `${scene.cache}.none` }, /no ticket for HTTP.*Run kinit/],
      ['out', { KRB5CCNAME: `${scene.cache}.none`, HADOOP_USER_NAME: '' }, /home is unknown.*Run kinit/],
      [out, { KRB5CCNAME: expired }, /expired.*Run kinit/],
      [out, { NODE_EXTRA_CA_CERTS: '' }, /UNABLE_TO_VERIFY.*NODE_EXTRA_CA_CERTS/],
      [`swebhdfs://127.0.0.1:${portOf('nn1')}${out}`, {}, /ALTNAME_INVALID.*Check the host name/],
      [HTTPFS_URL.replace('localhost', '127.0.0.1') + out, {}, /HTTP\/127.0.0.1.*Use the host name/],
    ];
    for (const [target, env, advice] of cases) {
      const stderr = await scene.fails(scene.start('import', [...scene.table, '--target-dir', target], env));
      t.expect(stderr).toMatch(advice);
      t.expect(stderr).not.toContain('Attempt');
    }
    t.expect(await names(scene.dir)).toEqual([]);

    const line = ['check', '--', 'import', '--connect', scene.db.url, '--table', 'item'];
    t.expect(await decant(line, { KRB5CCNAME: `${scene.cache}.none` })).toMatchObject({ code: 0 });
  });

  test('waits for a ticket that expires in mid-run to be renewed', async (t) => {
    const scene = await secureScene(t);
    const running = scene.start('import', [...scene.gated, '--target-dir', `${scene.dir}/out`]);
    await Promise.all([scene.gate.arrival(), kinitExpired(`${scene.cache}.expired`)]);
    renameSync(`${scene.cache}.expired`, scene.cache);
    await scene.gate.open();
    await until('the advice', () => /Attempt \d+ failed.*expired.*Run kinit/.test(running.output.stderr));
    await kinit(scene.cache);
    await scene.succeeds(running);
    await scene.expectImported(`${scene.dir}/out`);
  });

  test('keeps delegation tokens out of the history, the log and errors', async (t) => {
    const scene = await secureScene(t);
    const tokens: string[] = [];
    let faults = 0;
    // The relay plays a DataNode for the splits: first one that hangs up, and then one that quotes the request.
    const HADOOP_CONF_DIR = await relayedConfig(t, async (url, pass) => {
      if (url.searchParams.has('delegation')) {
        const RemoteException = { exception: 'IllegalArgumentException', message: `Bad request ${url.href}` };
        return ++faults <= 2 ? undefined : { status: 400, headers: {}, body: JSON.stringify({ RemoteException }) };
      }
      const reply = await pass();
      if (!reply.headers.location) return reply;
      const location = new URL(reply.headers.location);
      tokens.push(location.searchParams.get('delegation') ?? '');
      if (location.pathname.includes('/staged/')) location.host = url.host;
      return { ...reply, headers: { location: location.href }, body: '' };
    });
    // With a filter there is no head start, which would meet the first faults and log none.
    const flags = ['--table', 'item', '--where', '1 = 1', '-m', '1', '--verbose', '--workflow-id', scene.db.name];
    const running = scene.start('import', [...flags, '--target-dir', `${scene.dir}/out`], { HADOOP_CONF_DIR });
    const stderr = await scene.fails(running);
    const history = JSON.stringify(await client.workflow.getHandle(scene.db.name).fetchHistory());

    t.expect(stderr).toContain('The NameNode chose this DataNode');
    for (const text of [stderr, history]) {
      t.expect(text).toMatch(/Bad request .*delegation=\.\.\./);
      t.expect(tokens.filter((token) => text.includes(token))).toEqual([]);
    }
  });
});
