import { describe, expect, test } from 'vitest';
import { useExports } from './harness';

const e = useExports();

describe.concurrent('a procedure that ends the transaction, for an account without CREATE', () => {
  async function callWith(body: string, input: string) {
    const table = await e.table('n INT');
    const procedure = `add_${table}`;
    await e.db.query(`CREATE PROCEDURE ${procedure}(n INT) BEGIN INSERT INTO ${table} VALUES (n); ${body}; END`);
    const outcome = await e.run(input, { database: 'direct', mode: 'call', procedure }).then(
      ({ warnings }) => String(warnings),
      ({ type, message }) => `${type}: ${message}`,
    );
    return [outcome, await e.rows(table)];
  }

  test('is called once for each row', async () => {
    const outcome = await callWith('COMMIT', '1\n2\n3\n');
    expect(outcome).toEqual([expect.stringContaining('not all or nothing'), ['1', '2', '3']]);
  });

  test.for([
    ["SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = 'No good'", /line 2: No good/],
    ["SIGNAL SQLSTATE '40001' SET MYSQL_ERRNO = 1213, MESSAGE_TEXT = 'Deadlock'", /Deadlock/],
  ] as const)('is not called again after %s', async ([failure, reason]) => {
    const [outcome, rows] = await callWith(`COMMIT; IF n = 2 THEN ${failure}; END IF`, '1\n2\n3\n');
    expect(outcome).toMatch(reason);
    expect([outcome, rows]).toEqual([expect.stringMatching(/^OutcomeUnknown: .*have taken effect/), ['1', '2']]);
  });

  test.for([
    ['a read-only server', "SIGNAL SQLSTATE 'HY000' SET MYSQL_ERRNO = 1290, MESSAGE_TEXT = 'It is read-only'"],
    ['a deadlock', "SIGNAL SQLSTATE '40001' SET MYSQL_ERRNO = 1213"],
    ['a lost connection', 'KILL CONNECTION_ID()'],
  ])('is not called again if its first call commits and then meets %s', async ([, failure]) => {
    expect(await callWith(`COMMIT; ${failure}`, '1\n2\n')).toEqual([expect.stringMatching(/^OutcomeUnknown/), ['1']]);
  });

  test('is not taken for one that has when its first call fails with no commit', async () => {
    const outcome = await callWith("SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = 'No good'", '1\n');
    expect(outcome).toEqual([expect.stringMatching(/^BadValue: .*line 1: No good/), []]);
  });

  test('fails the run if it undoes earlier calls', async () => {
    const outcome = await callWith('IF n = 2 THEN ROLLBACK; END IF', '1\n2\n3\n');
    expect(outcome).toEqual([expect.stringMatching(/^OutcomeUnknown: .*partway/), []]);
  });
});

// Last, since it gives the account CREATE.
test('a grant on a name with escaped underscores counts for that database', async () => {
  const escaped = e.db.name.replaceAll('_', '\\_');
  expect(escaped).not.toBe(e.db.name);
  await e.db.query(`GRANT ALL ON \`${escaped}\`.* TO ${e.user}; REVOKE ALL ON ${e.db.name}.* FROM ${e.user}`);
  const table = await e.table('id INT', '(1)');
  expect(await e.run('2\n', { database: 'direct', table, mode: 'replace' })).toMatchObject({ publishMethod: 'swap' });
});
