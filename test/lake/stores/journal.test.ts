import { describe, test } from 'vitest';
import { DecantError } from '../../../job/errors';
import type { Placement } from '../../../stores/journal/placement';
import type { Change } from '../../../stores/journal/records';
import { DISKS } from '../../faults/support/disks';
import { uploadsBelow } from '../../support/s3';
import { ADDED, dead, type Files, freezing, intercept, NEW, newOwner, OLD, setUp } from './journal-scene';

const SUCCESSORS = ['a retry', 'a rival'];

const CASES: [Change['method'], string, Placement, before: Files, retire: string[], incoming: Files][] = [
  ['create', 'a new directory', 'beside', {}, [], NEW],
  ['swap', 'a replacement', 'beside', OLD, [], NEW],
  ['files', 'an append', 'beside', OLD, ['_SUCCESS'], ADDED],
  ['files', 'a new directory', 'inside', {}, [], NEW],
  ['files', 'a replacement', 'inside', OLD, Object.keys(OLD), NEW],
  ['files', 'an append', 'inside', OLD, ['_SUCCESS'], ADDED],
];

/** One of each method, since the steps are those of a local disk. */
const HDFS_CASES = [CASES[0], CASES[1], CASES[4]];

/** With no renames, every method comes to the same steps. test/s3 stops a replacement where it differs. */
const S3_CASES: typeof CASES = [['files', 'a merge', 'beside', OLD, ['_SUCCESS', 'z'], ADDED]];

describe.for(DISKS)('a journal on %s', { concurrent: true, timeout: 300_000 }, (kind) => {
  describe.for({ local: CASES, hdfs: HDFS_CASES, s3: S3_CASES }[kind])(
    '%s for %s, kept %s',
    ([method, , placement, before, retire, incoming]) => {
      const kept = method === 'files' ? Object.entries(before).filter(([name]) => !retire.includes(name)) : [];
      const after = { ...Object.fromEntries(kept), ...incoming, _SUCCESS: '' };

      // Each stop costs a server a hundred requests, so there the two heirs take turns.
      const stride = kind === 'local' ? 1 : SUCCESSORS.length;

      test.for(SUCCESSORS)('stopped at each operation, is ended by %s, and then harmless', async (successor, t) => {
        const outcomes = new Set<boolean>();
        for (let nth = 1 + (SUCCESSORS.indexOf(successor) % stride); ; nth += stride) {
          const { disk, store, journal, stage, journalFiles, recordPath, leftovers } = await setUp(
            t,
            kind,
            placement,
            before,
          );
          const run = await stage(incoming, method, retire);
          const sleeper = freezing(store, nth);
          const stale = run.commit(sleeper.store);
          if (!(await Promise.race([sleeper.frozen, stale]))) break;

          const committed = (await journalFiles()).some((name) => recordPath(run.claim + 1).endsWith(`/${name}`));
          outcomes.add(committed);
          const seen = await disk.files('out');
          // On S3, the old _SUCCESS is a tombstone for its last moment.
          if (kind === 's3' && seen._SUCCESS) t.expect({ ...seen, _SUCCESS: '' }).toEqual(before);
          else if (!committed) t.expect(seen).toEqual(before);
          else if ('_SUCCESS' in seen) t.expect([before, after]).toContainEqual(seen);

          await (successor === 'a retry' ? run.commit() : journal.claim(newOwner(), dead));
          const published = committed || successor === 'a retry';
          const expected = published ? after : before;
          t.expect(await disk.files('out'), `after operation ${nth}`).toEqual(expected);

          // As a later run would, under a name that the sleeper means to move.
          await disk.put('out/a', 'later');
          sleeper.wake();
          const said = await stale.then(
            () => 'published',
            (error) => error.code,
          );
          t.expect(said, `woken at operation ${nth}`).toBe(published ? 'published' : 'Superseded');
          t.expect(await disk.files('out'), `woken at operation ${nth}`).toEqual({ ...expected, a: 'later' });
          t.expect(await leftovers(), `woken at operation ${nth}`).toEqual([]);
          if (kind === 's3') t.expect(await uploadsBelow(disk.root), `woken at operation ${nth}`).toEqual([]);
        }
        t.expect([...outcomes]).toEqual([false, true]);
      });
    },
  );

  test('of a commit and an abort that race, both report the one that won', async (t) => {
    const { disk, store, stage, leftovers } = await setUp(t, kind);
    const aborted = await stage(NEW);
    const committer = freezing(store, 1, 'record');
    const lateCommit = aborted.commit(committer.store);
    await committer.frozen;
    t.expect(await aborted.abort()).toBe(false);
    committer.wake();
    await t.expect(lateCommit).rejects.toMatchObject({ code: 'Superseded' });
    t.expect(await disk.files('out')).toEqual(OLD);

    const committed = await stage(NEW);
    const aborter = freezing(store, 1, 'record');
    const lateAbort = committed.abort(aborter.store);
    await aborter.frozen;
    await committed.commit();
    aborter.wake();
    t.expect(await lateAbort).toBe(true);
    t.expect(await disk.files('out')).toEqual({ ...NEW, _SUCCESS: '' });
    t.expect(await leftovers()).toEqual([]);
  });

  test('several attempts at one commit, all at once, publish it once', async (t) => {
    const { disk, stage } = await setUp(t, kind);
    for (let round = 0; round < 3; round++) {
      const run = await stage({ a: `${round}`, b: `${round}` });
      await Promise.all([1, 2, 3, 4].map(() => run.commit()));
      t.expect(await disk.files('out')).toEqual({ a: `${round}`, b: `${round}`, _SUCCESS: '' });
    }
  });

  test('of many claims at once, one wins and the rest are told who', async (t) => {
    const { journal } = await setUp(t, kind);
    const owners = Array.from({ length: 6 }, newOwner);
    const answers = await Promise.all(owners.map((owner) => journal.claim(owner, async () => true)));
    const winner = owners[answers.indexOf(1)];
    t.expect(answers.filter((answer) => answer !== 1)).toEqual(Array(5).fill(winner));
  });

  test('a claim and a commit that slept until their numbers were pruned win nothing', async (t) => {
    const { disk, store, journal, journalOn, stage, journalFiles } = await setUp(t, kind);
    const run = await stage(ADDED);
    const [committer, claimer] = [freezing(store, 1, 'record'), freezing(store, 1, 'record')];
    const commit = run.commit(committer.store);
    let isAlive = false;
    const claim = journalOn(claimer.store).claim(newOwner(), async () => isAlive);
    await Promise.all([committer.frozen, claimer.frozen]);
    for (let i = 0; i < 42; i++) await journal.claim(newOwner(), dead);
    const current = await stage(NEW);
    isAlive = true;
    const records = await journalFiles();
    t.expect(records).not.toContain('0000000002.json');

    committer.wake();
    await t.expect(commit).rejects.toMatchObject({ code: 'OutcomeUnknown' });
    claimer.wake();
    t.expect(await claim).toEqual(current.owner);
    t.expect(await journalFiles()).toEqual(records);
    t.expect(await disk.files('out')).toEqual(OLD);
    await current.commit();
    t.expect(await disk.files('out')).toEqual({ ...NEW, _SUCCESS: '' });
  });

  test.for(['', '{"version":1,"kind":"com', '{"version":2}'])('the damaged record %j stops all', async (content, t) => {
    const { disk, journal, stage, recordPath, leftovers } = await setUp(t, kind);
    const run = await stage(NEW);
    await disk.put(recordPath(2), content);
    const damaged = { code: 'DamagedJournal', message: t.expect.stringContaining(recordPath(2)) };
    await t.expect(journal.claim(newOwner(), dead)).rejects.toMatchObject(damaged);
    await t.expect(run.commit()).rejects.toMatchObject(damaged);
    await t.expect(run.abort()).rejects.toMatchObject(damaged);
    t.expect(await disk.files('out')).toEqual(OLD);
    t.expect(await leftovers()).toHaveLength(2);
  });

  test.for([{ appliedBy: 'Hive' }, { hive: {} }])("a commit with %j is left to its table's job", async (own, t) => {
    const { disk, journal, stage } = await setUp(t, kind);
    const { owner, claim } = await stage(NEW);
    const refusal = /A Hive load into .* is unfinished/;
    await t.expect(journal.commit(owner, claim, async () => own)).rejects.toThrow(refusal);
    await t.expect(journal.claim(newOwner(), dead)).rejects.toThrow(refusal);
    t.expect(await journal.lastCommit()).toMatchObject(own);
    t.expect(await disk.files('out')).toEqual(OLD);
  });

  test('a commit that has lost a file leaves the old data in place', async (t) => {
    const { disk, store, stage } = await setUp(t, kind);
    const run = await stage(NEW);
    await store.remove(run.staged('b'));
    await t.expect(run.commit()).rejects.toMatchObject({ code: 'DamagedJournal' });
    t.expect(await disk.files('out')).toEqual(OLD);
  });

  test.for(['an abort', 'a takeover'])('%s makes room for its record on a full disk', async (ending, t) => {
    const { disk, store, journalOn, stage, leftovers } = await setUp(t, kind);
    const run = await stage(NEW);
    const full = intercept(store, async (method) => {
      if (method === 'createExclusive' && (await leftovers()).length > 0) throw new DecantError('DiskFull', 'Full.');
    });
    if (ending === 'an abort') t.expect(await run.abort(full)).toBe(false);
    else t.expect(await journalOn(full).claim(newOwner(), dead)).toBe(2);
    await t.expect(run.commit()).rejects.toMatchObject({ code: 'Superseded' });
    t.expect(await disk.files('out')).toEqual(OLD);
  });
});
