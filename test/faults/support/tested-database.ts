import { createTestDatabase } from '../../support/mysql';
import { createPostgresDatabase } from '../../support/postgres';

/** The fault tests run once for each kind of database. test/support/matrix.mts sets this. */
export const IS_POSTGRES = process.env.DECANT_TEST_DATABASE === 'postgres';
export const ADMIN = IS_POSTGRES ? 'postgres' : 'root';

export const createTestedDatabase = (
  IS_POSTGRES ? createPostgresDatabase : createTestDatabase
) as typeof createTestDatabase;

/** Whichever suits the database under test. */
export const byDatabase = <T>(mysql: T, postgres: T): T => (IS_POSTGRES ? postgres : mysql);

/** The same database on another port, such as a proxy's, which can read what passes. */
export const throughPort = (url: string, port: number) =>
  `${url.replace(/:\d+\//, `:${port}/`)}?${byDatabase('useSSL=false', 'sslmode=disable')}`;

export const portOf = (url: string) => Number(new URL(url.replace('jdbc:', '')).port);
