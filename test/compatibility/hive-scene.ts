import { withHive } from '../../lake/hive/client/session';
import { HIVE, useScene } from '../lake/hive/scene';

/** What kind of Hive the matrix has chosen. */
export const server = await withHive(HIVE, new AbortController().signal, async (session) => ({
  version: session.majorVersion,
  authorizes: (await session.setting('hive.security.authorization.enabled')) === 'true',
  isStrict: (await session.setting('hive.strict.managed.tables')) === 'true',
}));

export const TRANSACTIONAL = "clustered by (id) into 2 buckets stored as orc tblproperties ('transactional'='true')";
export const KINDS = 'id, tiny, price, f, d, day, `at`, hex(raw), note';

/** The server's zone is that of Los Angeles, whose clocks showed 01:30 twice on 2019-11-03. */
export function useKinds() {
  return useScene(String.raw`
    CREATE TABLE kinds (
      id int PRIMARY KEY COMMENT 'two\nlines\tand a tab', tiny tinyint, price decimal(10,2), f float, d double, day date,
      at datetime(3), raw blob, note text, part varchar(20)
    );
    INSERT INTO kinds VALUES
      (1, -128, 99999999.99, 1.5, 0.1, '1000-01-01', '1200-02-03 04:05:06', 0x000A0D01FF5C, 'a\nb\\ \\N\t😀', 'a/b %'),
      (2, 127, -0.10, -2.25, 12345.678, '2024-02-29', '2019-11-03 01:30:00.123', 'x', '', 'it''s; 中'),
      (3, 0, 0, 0, 0, '9999-12-31', '1890-06-01 12:00:00', 'y', 'null', 'a/b %'),
      (4, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'c');`);
}
