import { BYTE_ORDER_MARK, type Character, CharacterSet, characterOf, MYSQL_ESCAPES } from '../dialect';
import { type InputDialect, isWriterUnknown, looksLikeSpark } from './input-dialect';
import { DOUBTFUL, ENCLOSURE, ESCAPE, FIELD, ORDINARY, RECORD, RETURN, WIDE } from './marks';

const SPACE = 0x20;

/** As Hive and MySQL write line breaks. */
const LINE_BREAK_ESCAPES = { '\n': 'n', '\r': 'r' };
/** What LOAD DATA reads, which is a little more than mysqldump writes. */
const LOAD_DATA_ESCAPES = { ...MYSQL_ESCAPES, '\t': 't', '\b': 'b' };
/** What PostgreSQL's COPY writes. */
const COPY_ESCAPES = { ...LINE_BREAK_ESCAPES, '\t': 't', '\b': 'b', '\f': 'f', '\v': 'v' };
/** COPY reads these as a byte's number or as the end of the data, and never writes them in a value. */
const COPY_CODES = Buffer.from('01234567x.');

interface Mark extends Character {
  role: number;
}

/** A dialect as lookup tables for the parser. */
export class TextSyntax {
  /** The role of each byte. */
  readonly roles = new Uint8Array(256);
  /** What each byte stands for after the escape. */
  readonly unescaped = Uint8Array.from({ length: 256 }, (_, byte) => byte);
  /** 1 for each byte whose meaning after the escape depends on the program that wrote it. */
  readonly doubtfulEscapes = new Uint8Array(256);
  /** Whether the escape is one only inside an enclosure, and before itself or the enclosure, as for Spark and PostgreSQL. */
  readonly escapesOnlyMarks: boolean;
  /** Whether the file seems to be Spark's, in which an escape outside an enclosure would be text. */
  readonly doubtsBareEscapes: boolean;
  readonly marks: CharacterSet<Mark>;
  readonly record: Buffer;
  readonly enclosure: Buffer | undefined;
  /** Undefined where the escape is the enclosure, since a doubled enclosure is read in every dialect. */
  readonly escape: Buffer | undefined;

  constructor(readonly dialect: InputDialect) {
    const { field, record, enclosure, name } = dialect;
    const escaper = dialect.escape === enclosure ? undefined : dialect.escape;
    const texts: [string | undefined, number][] = [
      [doubtfulText(dialect), DOUBTFUL],
      [field, FIELD],
      [record, RECORD],
      [record === '\n' && field !== '\r' && name !== 'mysql' ? '\r' : undefined, RETURN],
      [enclosure, ENCLOSURE],
      [escaper, ESCAPE],
    ];
    const marks = texts.flatMap(([text, role]) => (text === undefined ? [] : [{ ...characterOf(text), role }]));
    for (const { bytes, role } of marks.toReversed()) this.roles[bytes[0] as number] = bytes.length === 1 ? role : WIDE;
    this.marks = new CharacterSet(marks);
    this.record = Buffer.from(record);
    this.enclosure = enclosure === undefined ? undefined : Buffer.from(enclosure);
    this.escape = escaper === undefined ? undefined : Buffer.from(escaper);
    this.escapesOnlyMarks = name === 'spark' || dialect.style === 'csv';
    this.doubtsBareEscapes = looksLikeSpark(dialect) && escaper === '\\';
    if (escaper === '\\' || dialect.unescapedNull !== undefined) this.#addSequences(dialect);
  }

  #addSequences(dialect: InputDialect): void {
    const isMysql = dialect.name === 'mysql' || dialect.spelling === 'mysqldump';
    const isCopy = dialect.name === 'postgres';
    const escapes = isCopy ? COPY_ESCAPES : isMysql ? LOAD_DATA_ESCAPES : LINE_BREAK_ESCAPES;
    for (const [text, letter] of Object.entries(escapes)) {
      const byte = letter.charCodeAt(0);
      if (this.roles[byte] === ORDINARY) this.unescaped[byte] = text.charCodeAt(0);
    }
    if (isCopy) for (const byte of COPY_CODES) this.doubtfulEscapes[byte] = 1;
    if (isMysql || !isWriterUnknown(dialect)) return;
    // An import escapes only marks. Hive and MySQL agree on line breaks and control characters, but Spark, whose files
    // have double quotes, means the backslash itself.
    this.doubtfulEscapes.fill(1);
    if (dialect.enclosure === '"') return;
    this.doubtfulEscapes.fill(0, 0, SPACE);
    for (const byte of Buffer.from(`nr"'${BYTE_ORDER_MARK}`)) this.doubtfulEscapes[byte] = 0;
  }
}

function doubtfulText(dialect: InputDialect): string | undefined {
  // MySQL leaves CR as it is, so this is the end of a line from Windows, or of a value from there.
  if (dialect.name === 'mysql') return dialect.recordIsChosen ? undefined : '\r\n';
  // Inside quotes, Spark means one backslash by these.
  return looksLikeSpark(dialect) && (dialect.style === 'default' || dialect.escape === undefined) ? '\\\\' : undefined;
}
