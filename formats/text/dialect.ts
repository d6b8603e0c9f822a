import { DecantError } from '../../job/errors';
import type { Delimiters, TextFormat } from '../../job/format';

export interface NullMarker {
  text: string;
  /** The job gave it, so a value that equals it is written like NULL. */
  chosen: boolean;
}

/** A text format with every default settled: all that a writer and a reader must agree on. */
export interface TextDialect extends Delimiters {
  /**
   * - `default`: RFC 4180, except that a quote past a value's first character needs no enclosing.
   * - `delimited`: the job's own delimiters. Enclosing a value does not tell it from NULL.
   * - `values`: a row of an SQL VALUES list, with MySQL's backslash sequences.
   * - `csv`: as PostgreSQL's COPY. An enclosed value is never NULL, and the escape is one only inside an enclosure.
   */
  style: 'default' | 'delimited' | 'values' | 'csv';
  spelling: TextFormat['spelling'];
  nullText: NullMarker;
  nullOther: NullMarker;
  /** The words for false and true, in the `csv` style. */
  booleanWords?: string[];
}

export const BYTE_ORDER_MARK = '\uFEFF';

/** How Hive and LOAD DATA spell NULL. In mysqldump's spelling it stands beside the default marker. */
export const MYSQL_NULL = '\\N';

/** What follows the backslash for each character that mysqldump escapes. */
export const MYSQL_ESCAPES: Readonly<Record<string, string>> = {
  '\0': '0',
  '\n': 'n',
  '\r': 'r',
  '\x1a': 'Z',
  '"': '"',
  "'": "'",
  '\\': '\\',
};

const DEFAULT_DELIMITERS: Delimiters = { field: ',', record: '\n', enclosure: '"', escape: '"', encloseAll: false };
const MYSQL_DELIMITERS: Delimiters = { field: ',', record: '\n', enclosure: "'", escape: '\\', encloseAll: false };

export type DialectFormat = Pick<
  TextFormat,
  'delimiters' | 'spelling' | 'nullText' | 'nullOther' | 'trueText' | 'falseText'
>;

export function resolveDialect(format: DialectFormat): TextDialect {
  if (format.spelling === 'postgres') return resolveCsv(format);
  const delimiters = format.delimiters ?? DEFAULT_DELIMITERS;
  checkDelimiters(delimiters);
  const marker = (text?: string): NullMarker => ({
    text: text ?? (format.spelling === 'mysqldump' ? 'NULL' : 'null'),
    chosen: text !== undefined,
  });
  return {
    ...delimiters,
    style: styleOf(format),
    spelling: format.spelling,
    nullText: marker(format.nullText),
    nullOther: marker(format.nullOther),
  };
}

function resolveCsv(format: DialectFormat): TextDialect {
  const { delimiters: given = DEFAULT_DELIMITERS, trueText = 'TRUE', falseText = 'FALSE' } = format;
  const { enclosure = '"', escape: escaper = enclosure } = given;
  const delimiters = { ...given, enclosure, escape: escaper };
  checkDelimiters(delimiters);
  if (trueText === falseText) {
    const message = '`format.trueText` and `format.falseText` are the same word. Give each its own.';
    throw new DecantError('InvalidJob', message, 'format.trueText');
  }
  const marker = { text: format.nullText ?? '', chosen: true };
  const booleanWords = [falseText, trueText];
  return { ...delimiters, booleanWords, style: 'csv', spelling: 'postgres', nullText: marker, nullOther: marker };
}

/** Whether an ambiguous time is written with its offset. Files with delimiters of their own keep Sqoop's bytes. */
export function addsOffsets(format: DialectFormat): boolean {
  return styleOf(format) === 'default';
}

/** Whether a literal `\N` is NULL too, as well as this marker. */
export function takesMysqlNull(dialect: TextDialect, marker: NullMarker): boolean {
  return dialect.spelling === 'mysqldump' && !marker.chosen && dialect.escape !== '\\';
}

/** The characters that end a field or a record. Where lines end in LF, readers take CR for a line's end too. */
export function separatorsOf({ field, record }: Delimiters): string[] {
  return record === '\n' ? [field, record, '\r'] : [field, record];
}

function styleOf({ delimiters, spelling }: DialectFormat): TextDialect['style'] {
  if (spelling === 'postgres') return 'csv';
  if (delimiters === undefined) return 'default';
  const roles = Object.keys(MYSQL_DELIMITERS) as (keyof Delimiters)[];
  const likeMysql = roles.every((role) => delimiters[role] === MYSQL_DELIMITERS[role]);
  return spelling === 'mysqldump' && likeMysql ? 'values' : 'delimited';
}

/** An escape may equal the enclosure, which then is doubled. No other character can have two roles. */
function checkDelimiters(delimiters: Delimiters): void {
  if (delimiters.field === delimiters.record) {
    throw invalid('record', 'is the same as `format.delimiters.field`, so the files could not be read back');
  }
  for (const role of ['enclosure', 'escape'] as const) {
    if (separatorsOf(delimiters).some((separator) => separator === delimiters[role])) {
      throw invalid(role, 'also ends a field or a record, so the files could not be read back');
    }
  }
  if (delimiters.encloseAll && delimiters.enclosure === undefined) {
    throw invalid('enclosure', 'is missing, though every value is to be enclosed');
  }
}

function invalid(role: keyof Delimiters, fault: string): DecantError {
  const field = `format.delimiters.${role}`;
  return new DecantError('InvalidJob', `\`${field}\` ${fault}. Give it a character of its own.`, field);
}

export interface Character {
  text: string;
  bytes: Buffer;
}

const NAMES: Readonly<Record<string, string>> = {
  '\n': 'a line feed',
  '\r': 'a carriage return',
  '\t': 'a tab',
  ' ': 'a space',
  ',': 'a comma',
  '"': 'a double quote',
  "'": 'a single quote',
};

export function characterOf(text: string): Character {
  return { text, bytes: Buffer.from(text) };
}

export function nameOf({ text }: Character): string {
  const code = (text.codePointAt(0) as number).toString(16).toUpperCase().padStart(4, '0');
  return NAMES[text] ?? (/[\p{C}\p{Z}`]/u.test(text) ? `the character U+${code}` : `the character "${text}"`);
}

export function startsWith(bytes: Buffer, start: number, end: number, prefix: Buffer): boolean {
  if (end - start < prefix.length) return false;
  for (let index = 0; index < prefix.length; index++) {
    if (bytes[start + index] !== prefix[index]) return false;
  }
  return true;
}

/** Finds characters in UTF-8 without decoding it: no character's bytes occur inside another's. */
export class CharacterSet<Member extends Character> {
  /** 1 for each byte that a member starts with. */
  readonly firstBytes = new Uint8Array(256);

  constructor(readonly members: readonly Member[]) {
    for (const { bytes } of members) this.firstBytes[bytes[0] as number] = 1;
  }

  /** The member that starts at `index`, if any does. */
  at(bytes: Buffer, index: number, end: number): Member | undefined {
    if (this.firstBytes[bytes[index] as number] === 0) return undefined;
    for (const member of this.members) {
      if (startsWith(bytes, index, end, member.bytes)) return member;
    }
    return undefined;
  }
}
