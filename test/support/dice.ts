import { hash } from 'node:crypto';

export type Dice = ReturnType<typeof dice>;

/** Gives the same draws for the same seed. */
export function dice(seed: number) {
  let next = 0;
  const below = (limit: number) => hash('sha256', `${seed} ${next++}`, 'buffer').readUInt32BE() % limit;
  return { below, pick: <const T>(...choices: T[]): T => choices[below(choices.length)] };
}
