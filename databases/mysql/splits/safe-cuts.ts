import type { Session } from '../session';
import type { KeyPart } from './key-part';
import type { Cut } from './ranges';

const TESTS_PER_STATEMENT = 200;

/** Keeps the cuts that the server itself finds safe and strictly ascending. Dropping one only joins two ranges. */
export async function safeCuts(session: Session, parts: KeyPart[], candidates: Cut[]): Promise<Cut[]> {
  let cuts = await keep(session, candidates, (cut) =>
    cut.flatMap((literal, i) => (parts[i]?.scale === 'timestamp' ? [isAwayFromClockChange(literal)] : [])),
  );
  // ORDER BY looks at only the start of a long string, and a collation can find two spellings equal.
  for (let before = Number.POSITIVE_INFINITY; cuts.length < before; ) {
    before = cuts.length;
    cuts = await keep(session, cuts, (cut, previous) => (previous?.length ? [`(${previous}) < (${cut})`] : []));
  }
  return cuts;
}

/** In the hour that repeats, an index compares instants and WHERE compares wall clocks, and rows fall between. */
function isAwayFromClockChange(literal: string): string {
  return `UNIX_TIMESTAMP(${literal} + INTERVAL 3 HOUR) - UNIX_TIMESTAMP(${literal} - INTERVAL 3 HOUR) = 6 * 3600`;
}

async function keep(session: Session, cuts: Cut[], testsFor: (cut: Cut, previous?: Cut) => string[]): Promise<Cut[]> {
  const tests = cuts.map((cut, i) => testsFor(cut, cuts[i - 1]).join(' AND ') || 'TRUE');
  const passed: boolean[] = [];
  for (let at = 0; at < tests.length; at += TESTS_PER_STATEMENT) {
    const batch = tests.slice(at, at + TESTS_PER_STATEMENT).map((test) => `(${test}) AS t`);
    const { rows } = await session.select(`SELECT ${batch.join(', ')}`);
    passed.push(...rows.flat().map((verdict) => String(verdict) === '1'));
  }
  return cuts.filter((_, i) => passed[i]);
}
