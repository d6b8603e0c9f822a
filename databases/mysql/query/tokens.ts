import { type Token, tokeniseWith } from '../../sql-tokens';

/** A comment that the server runs, which starts with `/*!`, stays as one token. */
export function tokenise(sql: string, backslashEscapes: boolean): Token[] {
  const quoted = (quote: string, escapes: boolean): string =>
    escapes ? `${quote}(?:[^${quote}\\\\]|\\\\.|${quote}${quote})*${quote}` : `(?:${quote}[^${quote}]*${quote})+`;
  const lexicon = {
    comments: ['(?:#|--(?=\\s|$))[^\\n]*', '/\\*(?!M?!).*?\\*/'],
    quoted: ['/\\*.*?\\*/', quoted("'", backslashEscapes), quoted('"', backslashEscapes), quoted('`', false)],
  };
  return tokeniseWith(lexicon, sql);
}

/** A spelling under which the same expression compares equal, whatever its case, spaces and backticks. */
export function canonical(tokens: Token[]): string {
  const spell = ({ text }: Token): string => (/^['"]/.test(text) ? text : text.replaceAll('`', '').toLowerCase());
  return tokens.map(spell).join(' ');
}

const VOLATILE = new Set(
  `RAND UUID UUID_SHORT SYS_GUID RANDOM_BYTES CONNECTION_ID ROWNUM NEXTVAL @ NOW SYSDATE CURDATE CURTIME CURRENT_DATE
   CURRENT_TIME CURRENT_TIMESTAMP LOCALTIME LOCALTIMESTAMP UTC_DATE UTC_TIME UTC_TIMESTAMP`.split(/\s+/),
);
const NEEDS_NO_PARENTHESES = /^(?:@|CURRENT_|LOCALTIME|UTC_)/;

/** The first function or variable that can give another value on another connection. */
export function findVolatile(tokens: Token[]): string | undefined {
  return tokens.find(({ word }, i) => {
    if (word === 'UNIX_TIMESTAMP') return tokens[i + 2]?.text === ')';
    return VOLATILE.has(word) && (NEEDS_NO_PARENTHESES.test(word) || tokens[i + 1]?.text === '(');
  })?.word;
}
