import type { Column } from '../../job/columns';
import type { Session } from './session';
import { quoteName } from './sql';

const SHOWN_CHARACTERS = 60;

/** Such as `region=eu, id=7`, if two rows of `select` spell these columns alike. It reads every row. */
export async function findRepeatedKey(session: Session, select: string, key: Column[]): Promise<string | undefined> {
  const names = key.map(({ name }) => quoteName(name));
  const shown = names.map(
    (name, i) => `MIN(LEFT(${key[i]?.kind === 'binary' ? `HEX(${name})` : name}, ${SHOWN_CHARACTERS})) AS c${i}`,
  );
  const [row] = await session.query(
    `SELECT ${shown.join(', ')} FROM (${select}\n) AS decant_rows WHERE ${names.map((name) => `${name} IS NOT NULL`).join(' AND ')}
     GROUP BY ${key.map(asSpelt).join(', ')} HAVING COUNT(*) > 1 LIMIT 1`,
  );
  return row && key.map(({ name }, i) => `${name}=${row[`c${i}`]}`).join(', ');
}

/** A collation would take `a` for `A`, and two instants read alike in the hour that a clock repeats. */
function asSpelt({ name, kind }: Column): string {
  const isSpelt = kind === 'text' || kind === 'binary' || kind === 'timestamp';
  return isSpelt ? `UNHEX(SHA2(CAST(${quoteName(name)} AS BINARY), 256))` : quoteName(name);
}
