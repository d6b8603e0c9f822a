import { DecantError } from '../../job/errors';
import type { Dialect } from '../database';
import { type Lexicon, tokeniseWith } from '../sql-tokens';

/** The server cuts a longer name without an error, and could then find another table. */
const MAX_NAME_BYTES = 63;

/** Comments nest. */
const blockComment = (depth: number): string =>
  `/\\*(?:[^/*]|/(?!\\*)|\\*(?!/)${depth > 0 ? `|${blockComment(depth - 1)}` : ''})*\\*/`;

const LEXICON: Lexicon = {
  comments: ['--[^\\n\\r]*', blockComment(8)],
  quoted: [
    "[eE]'(?:[^'\\\\]|\\\\.|'')*'",
    "(?:'[^']*')+",
    '(?:"[^"]*")+',
    '\\$(?<tag>(?:[A-Za-z_\\u0080-\\uffff][\\w\\u0080-\\uffff]*)?)\\$.*?\\$\\k<tag>\\$',
  ],
};

export function quoteName(name: string): string {
  if (Buffer.byteLength(name) > MAX_NAME_BYTES) {
    throw new DecantError('InvalidJob', `${name} is too long: a name in PostgreSQL has at most 63 bytes.`);
  }
  return `"${refuseNul(name).replaceAll('"', '""')}"`;
}

/** An E string means the same under either value of `standard_conforming_strings`. */
export function quoteText(text: string): string {
  return `E'${refuseNul(text).replace(/['\\]/g, '$&$&')}'`;
}

/** With no `schema`, a table is found by the search path. */
export function dialectOf(schema?: string): Dialect {
  return {
    quoteName,
    quoteTable: (name) => (schema === undefined ? quoteName(name) : `${quoteName(schema)}.${quoteName(name)}`),
    quoteText,
    spell({ name, kind }) {
      // An instant is spelt as its wall clock. Some types, such as json, can be compared only as text.
      const text = `${quoteName(name)}${kind === 'timestamp' ? '::timestamp' : ''}::text`;
      return { text, exact: kind === 'text' || kind === 'timestamp' ? `${text} COLLATE "C"` : quoteName(name) };
    },
    tokenise: (sql) => tokeniseWith(LEXICON, sql),
  };
}

/** A NUL would end the statement on the wire. */
export function refuseNul(text: string): string {
  if (text.includes('\0')) throw new DecantError('BadSql', 'PostgreSQL takes no NUL in a name or in SQL. Remove it.');
  return text;
}
