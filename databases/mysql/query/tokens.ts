export interface Token {
  /** As written. */
  text: string;
  /** In upper case, for a bare word that could be a keyword. Otherwise the same as `text`. */
  word: string;
  start: number;
  end: number;
  /** How many parentheses or CASE expressions enclose it. A bracket counts as outside itself. */
  depth: number;
}

const IGNORED = /^(?:\s|#|--|\/\*(?!M?!))/;

function tokenPattern(backslashEscapes: boolean): RegExp {
  const quoted = (quote: string, escapes: boolean): string =>
    escapes ? `${quote}(?:[^${quote}\\\\]|\\\\.|${quote}${quote})*${quote}` : `(?:${quote}[^${quote}]*${quote})+`;
  const forms = [
    '\\s+',
    '(?:#|--(?=\\s|$))[^\\n]*',
    '/\\*.*?\\*/',
    quoted("'", backslashEscapes),
    quoted('"', backslashEscapes),
    quoted('`', false),
    '\\$CONDITIONS',
    '[\\w$\\u0080-\\uffff]+',
    '\\|\\||&&|.',
  ];
  return new RegExp(forms.join('|'), 'gs');
}

/** Drops spaces and comments. A comment that the server runs, which starts with `/*!`, stays as one token. */
export function tokenise(sql: string, backslashEscapes: boolean): Token[] {
  const tokens: Token[] = [];
  const open: string[] = [];
  for (const { 0: text, index: start } of sql.matchAll(tokenPattern(backslashEscapes))) {
    if (IGNORED.test(text)) continue;
    const word = /^\w+$/.test(text) && tokens.at(-1)?.text !== '.' ? text.toUpperCase() : text;
    const closes = word === ')' || (word === 'END' && open.at(-1) === 'CASE');
    const unopened = closes && open.pop() === undefined;
    tokens.push({ text, word, start, end: start + text.length, depth: unopened ? -1 : open.length });
    if (word === '(' || word === 'CASE') open.push(word);
  }
  return tokens;
}

/** Cuts a list at each `separator` that is on the list's own level. */
export function splitAt(tokens: Token[], isSeparator: (token: Token) => boolean): Token[][] {
  const level = tokens[0]?.depth;
  const parts: Token[][] = [[]];
  for (const token of tokens) {
    if (token.depth === level && isSeparator(token)) parts.push([]);
    else parts.at(-1)?.push(token);
  }
  return parts;
}

export function textOf(sql: string, tokens: Token[]): string {
  return sql.slice(tokens[0]?.start, tokens.at(-1)?.end ?? 0);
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
