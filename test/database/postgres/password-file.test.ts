import { writeFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { withConnection } from '../../../databases/drivers';
import { ConfiguredAccess } from '../../../workers/config/access';
import { useDatabase } from '../../support/databases';
import { tempDir } from '../../support/decant';

// The accounts on MySQL have no password. test/e2e/scripts.test.ts has one that does.
describe.each(['postgres', 'postgres-jdbc'] as const)('a password file on %s', (kind) => {
  const db = useDatabase(kind);

  test('is read at the login, even by a thread that was handed the login before it changed', async () => {
    const { password, ...account } = await db.createAccount('read');
    const passwordFile = `${tempDir()}/password`;
    writeFileSync(passwordFile, 'not the password');
    const access = new ConfiguredAccess({ databases: { shop: { ...account, passwordFile } } }, {});
    const login = structuredClone(access.database('shop', 'source.database').login);
    const logIn = () => withConnection(login, {}, new AbortController().signal, async () => {});
    await expect(logIn()).rejects.toMatchObject({ code: 'AccessDenied' });
    writeFileSync(passwordFile, `${password}\n`);
    await logIn();
  });
});
