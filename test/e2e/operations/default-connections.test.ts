import { expect, test } from 'vitest';
import { ownWorkerConfig } from '../../../cli/run/own-worker';
import { ConfiguredAccess } from '../../../workers/config/access';

/** Gives each database 40 steps that never end, and tells how many of them hold a connection and how many wait. */
function crowd(config) {
  const access = new ConfiguredAccess(config, {});
  for (let step = 0; step < 40; step++) {
    for (const name of Object.keys(config.databases)) {
      void access
        .database(name, 'database')
        .withConnectionSlot(new AbortController().signal, () => new Promise(() => {}));
    }
  }
  return Object.fromEntries([...access.connectionSlots].map(([name, { inUse, waiting }]) => [name, [inUse, waiting]]));
}

test('databases with no maxConnections share 16 connections to each server', () => {
  const databases = {
    shop: { url: 'jdbc:mysql://db/shop' },
    crm: { url: 'jdbc:mysql://DB:3306/crm' },
    big: { url: 'jdbc:mysql://db/big', maxConnections: 30 },
    other: { url: 'jdbc:mysql://db:3307/shop' },
  };
  expect(crowd({ databases })).toEqual({ shop: [8, 32], crm: [8, 32], big: [30, 10], other: [16, 24] });
});

test("a command's own worker leaves the limit to -m", async () => {
  const login = { url: 'jdbc:mysql://db/shop', password: { kind: 'text', text: '' } };
  expect(crowd(await ownWorkerConfig(login, [], {}))).toEqual({ command: [40, 0] });
});
