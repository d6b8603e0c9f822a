import type { FieldPacket } from 'mysql2';
import { DecantError } from '../../../job/errors';
import { toColumn } from '../columns';
import { quoteText } from '../sql';

/** One column or expression of a split key, and how its values travel as exact literals of its own type. */
export interface KeyPart {
  /** As the job or the table names it. */
  written: string;
  /** What the ranges compare. */
  sql: string;
  scale: 'integer' | 'number' | 'date' | 'datetime' | 'timestamp' | 'time' | 'string';
  /** What is sampled: `sql`, made exact or short. It orders as `sql` does. */
  sample: string;
  /** SQL that prints a sampled value for `literal`. */
  print(sampled: string): string;
  /** Undefined for a value that is not safe to cut at. */
  literal(printed: string): string | undefined;
}

/** Any prefix of a string is as good a place to cut as the string. */
const PREFIX_LENGTH = 200;

export function toKeyPart(sql: string, field: FieldPacket): KeyPart {
  const { kind, sourceType } = toColumn(field, false);
  const plain = { written: sql, sql, sample: sql, print: (sampled: string): string => sampled };
  const digits = (printed: string): string => printed;

  // These order by number but compare with a string by label, so they are taken as numbers throughout.
  if (/^(?:enum|set|bit)/.test(sourceType)) {
    return { ...plain, sql: `(${sql} + 0)`, sample: `(${sql} + 0)`, scale: 'number', literal: digits };
  }
  // MariaDB's own types, which do not order as their text does.
  if (/^(?:uuid|inet\d)$/.test(sourceType)) {
    return { ...plain, scale: 'string', literal: (printed) => `CAST(${quoteText(printed)} AS ${sourceType})` };
  }
  if (sourceType === 'json' || sourceType === 'geometry') {
    const message = `\`split.by\` has the type ${sourceType}, which has no useful order. Name another column.`;
    throw new DecantError('InvalidJob', message, 'split.by');
  }

  switch (kind) {
    case 'float':
    case 'double':
      // The server prints only six digits of a FLOAT, and every digit of a DOUBLE.
      return { ...plain, sample: `(${sql} + 0e0)`, scale: 'number', literal: (n) => (/e/i.test(n) ? n : `${n}e0`) };
    case 'date':
    case 'datetime':
    case 'timestamp': {
      const keyword = kind === 'date' ? 'DATE' : 'TIMESTAMP';
      return { ...plain, scale: kind, literal: (text) => (isRealDate(text) ? `${keyword}'${text}'` : undefined) };
    }
    case 'time':
      return { ...plain, scale: kind, literal: (text) => `TIME'${text}'` };
    case 'text':
    case 'binary':
      return {
        ...plain,
        scale: 'string',
        sample: `LEFT(${sql}, ${PREFIX_LENGTH})`,
        print: (sampled) => `CONCAT_WS(' ', CHARSET(${sampled}), COLLATION(${sampled}), HEX(${sampled}))`,
        literal: stringLiteral,
      };
    default:
      return { ...plain, scale: kind === 'integer' ? 'integer' : 'number', literal: digits };
  }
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
