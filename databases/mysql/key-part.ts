// How MySQL's values become literals at which a range can safely be cut.
import type { Column } from '../../job/columns';
import { DecantError } from '../../job/errors';
import { KEY_PREFIX_LENGTH, type KeyPart } from '../splitting';
import { quoteText } from './sql';

export function toKeyPart(sql: string, { kind, sourceType }: Column): KeyPart {
  const plain = { written: sql, sql, sample: sql, print: (sampled: string): string => sampled };
  const digits = (printed: string): string => printed;

  // These order by number but compare with a string by label, so they are taken as numbers throughout.
  if (/^(?:enum|set|bit)/.test(sourceType)) {
    return { ...plain, sql: `(${sql} + 0)`, sample: `(${sql} + 0)`, scale: 'other', literal: digits };
  }
  // MariaDB's own types, which do not order as their text does.
  if (/^(?:uuid|inet\d)$/.test(sourceType)) {
    return { ...plain, scale: 'other', literal: (printed) => `CAST(${quoteText(printed)} AS ${sourceType})` };
  }
  if (sourceType === 'json' || sourceType === 'geometry') {
    const message = `\`split.by\` has the type ${sourceType}, which has no useful order. Name another column.`;
    throw new DecantError('InvalidJob', message, 'split.by');
  }

  // The server prints only six digits of a FLOAT, and every digit of a DOUBLE.
  if (kind === 'float' || kind === 'double') {
    return { ...plain, sample: `(${sql} + 0e0)`, scale: 'other', literal: doubleLiteral };
  }
  if (kind === 'date' || kind === 'datetime' || kind === 'timestamp') {
    const keyword = kind === 'date' ? 'DATE' : 'TIMESTAMP';
    return {
      ...plain,
      scale: kind,
      isRealDate: `YEAR(${sql}) > 0 AND LAST_DAY(${sql}) >= DATE(${sql}) AND DAY(${sql}) > 0`,
      isSafeCut: kind === 'timestamp' ? isAwayFromClockChange : undefined,
      literal: (text) => (isRealDate(text) ? `${keyword}'${text}'` : undefined),
    };
  }
  if (kind === 'time') return { ...plain, scale: kind, literal: (text) => `TIME'${text}'` };
  if (kind === 'text' || kind === 'binary') {
    return {
      ...plain,
      scale: 'other',
      sample: `LEFT(${sql}, ${KEY_PREFIX_LENGTH})`,
      print: (sampled) => `CONCAT_WS(' ', CHARSET(${sampled}), COLLATION(${sampled}), HEX(${sampled}))`,
      literal: stringLiteral,
    };
  }
  return { ...plain, scale: kind === 'integer' ? 'integer' : 'other', literal: digits };
}

export function boundLiteral(value: Buffer, { kind }: Column): string {
  const text = value.toString();
  if (kind === 'integer' || kind === 'decimal' || kind === 'year') return text;
  if (kind === 'float' || kind === 'double') return doubleLiteral(text);
  if (kind === 'boolean' || kind === 'bits') return BigInt(`0x${value.toString('hex')}`).toString();
  return kind === 'binary' ? `X'${value.toString('hex')}'` : quoteText(text);
}

function doubleLiteral(printed: string): string {
  return /e/i.test(printed) ? printed : `${printed}e0`;
}

/** The column's own bytes, character set and collation, so that nothing is converted on the way. */
function stringLiteral(printed: string): string {
  const [charset, collation, hex] = printed.split(' ');
  return charset === 'binary' ? `X'${hex}'` : `_${charset} X'${hex}' COLLATE ${collation}`;
}

/** A table can hold dates, such as 0000-00-00 and 2023-02-31, that the server refuses as literals. */
function isRealDate(text: string): boolean {
  const day = text.slice(0, 10);
  return !day.startsWith('0000') && new Date(`${day}T00:00:00Z`).toJSON()?.startsWith(day) === true;
}

/** In the hour that repeats, an index compares instants and WHERE compares wall clocks, and rows fall between. */
function isAwayFromClockChange(literal: string): string {
  return `UNIX_TIMESTAMP(${literal} + INTERVAL 3 HOUR) - UNIX_TIMESTAMP(${literal} - INTERVAL 3 HOUR) = 6 * 3600`;
}
