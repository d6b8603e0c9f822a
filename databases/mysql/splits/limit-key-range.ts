import { DecantError } from '../../../job/errors';
import { MAX_SPLITS } from '../../../job/import-job';
import { allOf } from '../../statements';
import type { Session } from '../session';
import { keyExtent } from './bisect-index';
import type { SplitKey } from './find-key';
import type { KeyPart } from './key-part';
import type { Cut } from './ranges';

/** A key's values as whole steps: itself for an integer, seconds for a time. */
interface Ruler {
  /** Takes a value as the server prints it, or its literal. */
  position(value: string): bigint;
  printed(position: bigint): string;
}

const quoted = (value: string): string => /'(.*)'/.exec(value)?.[1] ?? value;

const integers: Ruler = { position: BigInt, printed: String };

const dates = (length: number): Ruler => ({
  position: (value) => BigInt(Math.floor(Date.parse(`${quoted(value).replace(' ', 'T')}Z`) / 1000)),
  printed: (position) => new Date(Number(position) * 1000).toJSON().replace('T', ' ').slice(0, length),
});

const times: Ruler = {
  position(value) {
    const [hours = 0, minutes = 0, seconds = 0] = quoted(value).replace('-', '').split(':').map(Number);
    return BigInt(Math.trunc(hours * 3600 + minutes * 60 + seconds)) * (value.includes('-') ? -1n : 1n);
  },
  printed(position) {
    const seconds = position < 0n ? -position : position;
    return `${position < 0n ? '-' : ''}${seconds / 3600n}:${(seconds / 60n) % 60n}:${seconds % 60n}`;
  },
};

const RULERS: Partial<Record<KeyPart['scale'], Ruler>> = {
  integer: integers,
  date: dates(10),
  datetime: dates(19),
  timestamp: dates(19),
  time: times,
};

/** Adds cuts until no range of the key's first part is wider than `limit`. */
export async function limitKeyRange(session: Session, key: SplitKey, cuts: Cut[], limit: number): Promise<Cut[]> {
  const [part] = key.parts;
  const ruler = RULERS[part.scale];
  if (!ruler) throw refusal('applies only to a split by an integer, a date or a time. Leave it out');

  const isDate = ruler !== integers && ruler !== times;
  const realValues = isDate
    ? `YEAR(${part.sql}) > 0 AND LAST_DAY(${part.sql}) >= DATE(${part.sql}) AND DAY(${part.sql}) > 0`
    : undefined;
  const [low, high] = await keyExtent(session, { ...key, filter: allOf(key.filter, realValues) });
  if (low === undefined || high === undefined) return [];

  const step = BigInt(part.scale === 'date' ? Math.max(limit, 86_400) : limit);
  const [first, last] = [ruler.position(low), ruler.position(high)];
  if ((last - first) / step + BigInt(cuts.length) >= MAX_SPLITS) {
    throw refusal(`would make more than ${MAX_SPLITS} splits of the keys from ${low} to ${high}. Raise it`);
  }

  const positions: bigint[] = [];
  let at = first - 1n;
  for (const end of [...cuts.flatMap(([value]) => (value === undefined ? [] : [ruler.position(value)])), last]) {
    const pieces = (end - at + step - 1n) / step;
    for (let piece = 1n; piece <= pieces; piece++) positions.push(at + ((end - at) * piece) / pieces);
    if (end > at) at = end;
  }
  const literals = positions.slice(0, -1).map((position) => part.literal(ruler.printed(position)));
  return literals.flatMap((literal) => (literal === undefined ? [] : [[literal]]));
}

function refusal(problem: string): DecantError {
  return new DecantError('InvalidJob', `\`split.maxKeyRange\` ${problem}.`, 'split.maxKeyRange');
}
