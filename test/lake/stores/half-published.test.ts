import { describe, test } from 'vitest';
import { parseExportJob } from '../../../job/export-job';
import type { Access } from '../../../lake/access';
import { listWholeInput } from '../../../lake/directory/export/list-input';
import { ConfiguredAccess } from '../../../workers/config/access';
import { ADDED, freezing, NEW, setUp } from './journal-scene';

async function namesIn(access: Access, dir: string): Promise<string[]> {
  const job = parseExportJob({ source: { dir }, destination: { database: 'shop', table: 't' } });
  return (await listWholeInput(access, { job })).map(({ url }) => url.slice(url.lastIndexOf('/') + 1));
}

describe("an export's listing", () => {
  test.for(['out', 'o*'])('of %s is refused while a publish has left a directory empty', async (dir, t) => {
    const { disk, store, stage } = await setUp(t, 'local', 'inside');
    await disk.put('other/k', 'whole');
    const access = new ConfiguredAccess({ stores: [disk.url] });
    // Two files are gathered, three are retired, and that is marked done.
    const sleeper = freezing(store, 7, 'move');
    const publish = (await stage(NEW, 'files', ['_SUCCESS', 'a', 'z'])).commit(sleeper.store);
    await sleeper.frozen;
    t.expect(await disk.files('out')).toEqual({});
    await t.expect(namesIn(access, `${disk.url}/${dir}`)).rejects.toThrow('has not finished publishing');

    sleeper.wake();
    await publish;
    t.expect(await namesIn(access, `${disk.url}/out`)).toEqual(['a', 'b']);
  });

  test('is refused if a publish ends just after it', async (t) => {
    const { disk, store, stage } = await setUp(t, 'local');
    const sleeper = freezing(store, 6, 'move');
    const publish = (await stage(ADDED, 'files', ['_SUCCESS'])).commit(sleeper.store);
    await sleeper.frozen;
    t.expect(Object.keys(await disk.files('out'))).toEqual(['a', 'b', 'z']);

    class Slow extends ConfiguredAccess {
      override async place(url: string, field: string) {
        // Only the look for the commit ends in a slash.
        if (url.endsWith('/')) {
          sleeper.wake();
          await publish;
        }
        return super.place(url, field);
      }
    }
    const access = new Slow({ stores: [disk.url] });
    await t.expect(namesIn(access, `${disk.url}/out`)).rejects.toThrow('The input changed');
    t.expect(await namesIn(access, `${disk.url}/out`)).toEqual(['a', 'b', 'c', 'z']);
  });
});
