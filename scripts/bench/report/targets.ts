import { DECIMALS, type Entry, figureOf, type Target } from '../results';

export interface Verdict {
  measured: string;
  met: 'Yes' | 'No' | 'Unknown';
}

/** A peer with a wrong output still has a time to beat. One that failed has none, which leaves a win unproven. */
export function judge({ of, figure, limit, against }: Target, entries: Entry[]): Verdict {
  const own = figureOf(entries.find(({ name }) => name === of) as Entry, figure);
  if (!against) {
    return { measured: own.toFixed(DECIMALS[figure]), met: own <= limit ? 'Yes' : 'No' };
  }

  const rivals = entries.filter(({ name, runs }) => against.includes(name) && runs.length > 0);
  const [best] = rivals.sort((a, b) => figureOf(a, figure) - figureOf(b, figure));
  if (!best) return { measured: 'Nothing to compare with', met: 'Unknown' };
  const ratio = own / figureOf(best, figure);
  const measured = `${ratio.toFixed(2)} times ${best.name.replace(/^The /, 'the ')}`;
  if (ratio > limit) return { measured, met: 'No' };
  return { measured, met: rivals.length === against.length ? 'Yes' : 'Unknown' };
}
