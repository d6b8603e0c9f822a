import { OutputBuffer, PlainCopier } from '../../bytes/output-buffer';
import type { Column } from '../../job/columns';
import { DecantError } from '../../job/errors';
import { ValueError } from '../../job/row-sink';
import {
  BYTE_ORDER_MARK,
  type Character,
  CharacterSet,
  characterOf,
  MYSQL_ESCAPES,
  MYSQL_NULL,
  nameOf,
  separatorsOf,
  startsWith,
  type TextDialect,
  takesMysqlNull,
} from './dialect';

const BOM = Buffer.from(BYTE_ORDER_MARK);
/** Alone on a line, this ends the data for PostgreSQL's COPY. */
const END_OF_COPY = '\\.';
const ENCLOSE_OR_ESCAPE = '`format.delimiters.enclosure` or `format.delimiters.escape`';

/** What a `FieldWriter` does to text, for WebAssembly to do the same. */
export interface TextRules {
  specials: readonly Special[];
  enclosure?: string;
  /** A value that starts with this is enclosed. */
  enclosedStart?: string;
  /** The values that would read back as NULL, and whether they are enclosed rather than refused. */
  markers: Buffer[];
  enclosesMarkers: boolean;
}

/** Encloses and escapes values so that they read back exactly, and refuses those that would not. */
export class FieldWriter {
  readonly rules: TextRules;
  readonly #out: OutputBuffer;
  readonly #dialect: TextDialect;
  readonly #specials: CharacterSet<Special>;
  readonly #plain: PlainCopier;
  readonly #enclosure: Buffer;

  constructor(out: OutputBuffer, dialect: TextDialect, isOnlyField = false) {
    this.#out = out;
    this.#dialect = dialect;
    this.#specials = specialCharactersOf(dialect);
    this.#plain = new PlainCopier(this.#specials.firstBytes);
    this.#enclosure = Buffer.from(dialect.enclosure ?? '');
    const { style, enclosure, escape: escaper } = dialect;
    const escapesEnclosure = escaper !== undefined && escaper !== enclosure;
    this.rules = {
      specials: this.#specials.members,
      enclosure,
      enclosedStart: escapesEnclosure ? undefined : enclosure,
      markers: markersOf(dialect, isOnlyField).map((text) => Buffer.from(text)),
      enclosesMarkers: style !== 'delimited',
    };
  }

  /** Whether any of these ASCII characters means something to the dialect. */
  hasSpecial(alphabet: string): boolean {
    return Buffer.from(alphabet).some((byte) => this.#specials.firstBytes[byte] !== 0);
  }

  /** Writes the value of a text column, which could also be taken for NULL or for a byte-order mark. */
  writeText(column: number, bytes: Buffer, start: number, end: number): void {
    let enclose = this.#dialect.style === 'values';
    for (const marker of this.rules.markers) {
      if (end - start === marker.length && startsWith(bytes, start, end, marker)) {
        if (!this.rules.enclosesMarkers) throw takenForNull(column, marker);
        enclose = true;
      }
    }
    if (bytes[start] === BOM[0] && startsWith(bytes, start, end, BOM)) {
      enclose ||= this.#protectByteOrderMark(column);
    }
    const refused = this.write(bytes, start, end, enclose);
    if (refused !== undefined) throw this.refusal(column, refused, true);
  }

  /** Writes any value. Returns the character that the dialect cannot carry, if the value has one. */
  write(bytes: Buffer, start: number, end: number, mustEnclose: boolean): Special | undefined {
    const out = this.#out;
    const fieldStart = out.length;
    const enclose = mustEnclose || this.#dialect.encloseAll;
    if (enclose) out.append(this.#enclosure);
    if (this.#plain.copy(out, bytes, start, end)) {
      if (enclose) out.append(this.#enclosure);
      return undefined;
    }
    out.length = fieldStart;
    return this.#writeSpecial(bytes, start, end, enclose || this.#needsEnclosure(bytes, start, end));
  }

  refusal(column: number, special: Special, replaceable: boolean): ValueError {
    const holds = `the value holds ${nameOf(special)}`;
    if (special.text === this.#dialect.enclosure) {
      const message = `${holds}, which is also the enclosure. Set \`format.delimiters.escape\` to keep it.`;
      return new ValueError(column, message, 'format.delimiters.escape');
    }
    const unit = special.text === this.#dialect.field ? 'field' : 'record';
    const orReplace = replaceable ? ', or `format.replaceDelimiters` to drop or replace it' : '';
    const message = `${holds}, which would end its ${unit}. Set ${ENCLOSE_OR_ESCAPE} to keep it${orReplace}.`;
    return new ValueError(column, message, 'format.delimiters.escape');
  }

  #needsEnclosure(bytes: Buffer, start: number, end: number): boolean {
    const { enclosure, enclosedStart } = this.rules;
    if (enclosure === undefined) return false;
    if (enclosedStart !== undefined && startsWith(bytes, start, end, this.#enclosure)) return true;
    for (let index = start; index < end; index++) {
      const special = this.#specials.at(bytes, index, end);
      if (special !== undefined && special.bare === undefined) return true;
    }
    return false;
  }

  #writeSpecial(bytes: Buffer, start: number, end: number, enclose: boolean): Special | undefined {
    const out = this.#out;
    if (enclose) out.append(this.#enclosure);
    let copied = start;
    for (let index = start; index < end; index++) {
      const special = this.#specials.at(bytes, index, end);
      if (special === undefined) continue;
      const written = enclose ? special.enclosed : special.bare;
      if (written === undefined) return special;
      out.copy(bytes, copied, index);
      out.append(written);
      copied = index + special.bytes.length;
    }
    out.copy(bytes, copied, end);
    if (enclose) out.append(this.#enclosure);
    return undefined;
  }

  /** Returns whether to enclose a value that starts with a byte-order mark, which readers drop from a file's start. */
  #protectByteOrderMark(column: number): boolean {
    const { style, enclosure, escape: escaper } = this.#dialect;
    if (style === 'delimited' && !this.#out.atStart) return false;
    if (enclosure !== undefined) return true;
    if (escaper === undefined) {
      throw new ValueError(
        column,
        `the value would start the file with a byte-order mark (U+FEFF), which readers drop. Set ${ENCLOSE_OR_ESCAPE} to keep it.`,
        'format.delimiters.escape',
      );
    }
    this.#out.append(Buffer.from(escaper));
    return false;
  }
}

/** The texts that a reader takes for NULL, or asks about. A job that chooses its marker accepts that, except in CSV. */
function markersOf(dialect: TextDialect, isOnlyField: boolean): string[] {
  const { style, nullText } = dialect;
  if (nullText.chosen && style !== 'csv') return [];
  const texts = [nullText.text];
  if (style === 'default' || takesMysqlNull(dialect, nullText)) texts.push(MYSQL_NULL);
  if (style === 'csv' && isOnlyField) texts.push(END_OF_COPY);
  return texts;
}

function takenForNull(column: number, marker: Buffer): ValueError {
  return new ValueError(
    column,
    `the value is the text "${marker}", which would read back as NULL. Set \`format.nullText\` to a marker that the data does not hold, or to "${marker}" to accept that.`,
    'format.nullText',
  );
}

/** A character that means something to a dialect, and what stands for it in a value. */
interface Special extends Character {
  /** In a value with no enclosure around it. Undefined where it cannot be written there. */
  bare: Buffer | undefined;
  /** In an enclosed value. Undefined where it cannot be written there. */
  enclosed: Buffer | undefined;
}

function specialCharactersOf(dialect: TextDialect): CharacterSet<Special> {
  return new CharacterSet(
    dialect.style === 'values' ? mysqlSpecials(dialect) : [...protectors(dialect), ...separators(dialect)],
  );
}

function mysqlSpecials({ field }: TextDialect): Special[] {
  const escaped = Object.entries(MYSQL_ESCAPES).map(([text, letter]) => special(text, `\\${letter}`, `\\${letter}`));
  return [special(field, undefined, field), ...escaped];
}

/** An enclosure protects separators. Only a dialect that has none escapes them. */
function separators(dialect: TextDialect): Special[] {
  const escaper = dialect.enclosure === undefined ? dialect.escape : undefined;
  return separatorsOf(dialect).map((text) => special(text, escaper === undefined ? undefined : escaper + text, text));
}

/** How the enclosure and the escape themselves are written in a value. */
function protectors({ style, enclosure, escape: escaper }: TextDialect): Special[] {
  if (escaper === undefined) return enclosure === undefined ? [] : [special(enclosure, enclosure, undefined)];
  if (escaper === enclosure) return [special(escaper, style === 'default' ? escaper : undefined, escaper + escaper)];
  if (style === 'csv' && enclosure) {
    return [special(enclosure, undefined, escaper + enclosure), special(escaper, escaper, escaper + escaper)];
  }
  return [escaper, enclosure]
    .filter((text) => text !== undefined)
    .map((text) => special(text, escaper + text, escaper + text));
}

function special(text: string, bare: string | undefined, enclosed: string | undefined): Special {
  return {
    ...characterOf(text),
    bare: bare === undefined ? undefined : Buffer.from(bare),
    enclosed: enclosed === undefined ? undefined : Buffer.from(enclosed),
  };
}

/** Each of an input's files asks for them, and a writer costs more to make than a small file does to read. */
const known = new WeakMap<TextDialect, [text: Buffer, other: Buffer]>();

/** The bytes that stand for NULL in each column, enclosed and escaped like any value. */
export function nullFieldsOf(dialect: TextDialect, columns: readonly Column[]): Buffer[] {
  const [text, other] = known.get(dialect) ?? [nullField(dialect, 'nullText'), nullField(dialect, 'nullOther')];
  known.set(dialect, [text, other]);
  return columns.map(({ kind }) => (kind === 'text' ? text : other));
}

function nullField(dialect: TextDialect, name: 'nullText' | 'nullOther'): Buffer {
  const out = new OutputBuffer();
  const marker = Buffer.from(dialect[name].text);
  const writer = new FieldWriter(out, dialect.style === 'csv' ? { ...dialect, encloseAll: false } : dialect);
  const refused = writer.write(marker, 0, marker.length, false);
  if (refused === undefined) return Buffer.from(out.bytes.subarray(0, out.length));
  throw new DecantError(
    'InvalidJob',
    `The marker for NULL holds ${nameOf(refused)}, which these delimiters cannot carry. Choose another \`format.${name}\`, or set \`format.delimiters.escape\`.`,
    `format.${name}`,
  );
}

/** Hive's line breaks and field delimiter, which go whatever the dialect. */
const ALWAYS_REPLACED = ['\n', '\r', '\x01'];

/** Drops or replaces line breaks, and the delimiters that a dialect can neither enclose nor escape. */
export class DelimiterReplacer {
  /** The value that `replace` last changed. */
  readonly result = new OutputBuffer();
  readonly #delimiters: CharacterSet<Character>;
  readonly #replacement: Buffer;

  constructor(dialect: TextDialect, replacement: string) {
    const unprotected = dialect.enclosure === undefined && dialect.escape === undefined ? separatorsOf(dialect) : [];
    const clash = unprotected.find((text) => replacement.includes(text));
    if (clash !== undefined) {
      throw new DecantError(
        'InvalidJob',
        `\`format.replaceDelimiters\` holds ${nameOf(characterOf(clash))}, which is itself a delimiter. Choose another replacement.`,
        'format.replaceDelimiters',
      );
    }
    this.#delimiters = new CharacterSet([...ALWAYS_REPLACED, ...unprotected].map(characterOf));
    this.#replacement = Buffer.from(replacement);
  }

  /** What it replaces, as characters that nothing can stand for. */
  get specials(): Special[] {
    return this.#delimiters.members.map(({ text }) => special(text, undefined, undefined));
  }

  /** Returns whether the value held anything to replace. */
  replace(bytes: Buffer, start: number, end: number): boolean {
    const { result } = this;
    result.clear();
    let copied = start;
    for (let index = start; index < end; index++) {
      const delimiter = this.#delimiters.at(bytes, index, end);
      if (delimiter === undefined) continue;
      result.copy(bytes, copied, index);
      result.append(this.#replacement);
      copied = index + delimiter.bytes.length;
    }
    if (copied === start) return false;
    result.copy(bytes, copied, end);
    return true;
  }
}
