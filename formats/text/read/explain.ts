import { MAX_ROW_BYTES } from '../../../job/columns';
import { formatCount } from '../../../job/units';
import { characterOf, nameOf } from '../dialect';
import { type InputDialect, isWriterUnknown } from './input-dialect';
import { MAX_FIELDS, type Malformation, type MalformedRecord } from './record-parser';

export const TITLE_ADVICE = 'If that is a title, remove the lines above the header.';

const USUAL_DELIMITERS = [',', '\t', '\x01', ';', '|'];
const ROW_LIMIT = `the row holds more than ${MAX_ROW_BYTES / 2 ** 20} MiB, which is the limit`;
const HEADER_ADVICE = 'If it is a header, set `format.header`.';
const REPEATED_HEADER_ADVICE = 'If files were joined, export them as they were. Otherwise remove the line.';
const QUOTES_ADVICE = 'If its quotes enclose values, give the quote as `format.delimiters.enclosure`.';
const DIALECT_ADVICE = 'Name the program that wrote the file in `format.dialect`: spark, hive, mysql or postgres.';

export function explainMalformed({ fault, found }: MalformedRecord, dialect: InputDialect): string {
  const enclosure = nameOf(characterOf(dialect.enclosure ?? '"'));
  const opens = `the value opens with ${enclosure}`;
  const ordinary = adviseOnEnclosure(dialect);
  const [first = '', second = ''] = found;
  const explanations: Record<Malformation, string> = {
    unclosed: `${opens} that is never closed. ${ordinary}`,
    'text after enclosure': USUAL_DELIMITERS.includes(first)
      ? `${opens} and goes on after the closing one. ${adviseOnDelimiter(first, true)}`
      : `${opens} and goes on after the closing one. Double each one inside a value. ${ordinary}`,
    'final escape': 'the file ends in the escape character. It may be cut short; if not, double the escape.',
    'doubtful escape': `the value holds ${second < '!' ? 'a backslash' : first + second}, which programs read differently. ${DIALECT_ADVICE}`,
    'doubtful return':
      "the line ends in CRLF, and MySQL leaves a value's own CR as it is. Give `format.delimiters.record: '\\r\\n'` if that ends the lines, or '\\n' if the CR belongs to the value.",
    'countless fields': `the record has more than ${formatCount(MAX_FIELDS)} fields. Check \`format.delimiters.record\`.`,
    'only delimiters':
      'the record holds only delimiters, as an empty row of a spreadsheet does. Remove it or, if it is a row, give an empty `format.nullOther`.',
    header: `the record holds the names of the columns. ${HEADER_ADVICE} If it is a row, move it down.`,
    'repeated header': `the record repeats the header. ${REPEATED_HEADER_ADVICE}`,
    'delimiter note': found && explainDelimiterNote(found, dialect),
    quotes: `the record's text is in quotes. ${QUOTES_ADVICE} If they are ordinary text, as for Hive, add \`format.dialect: hive\`.`,
    'too large': `${ROW_LIMIT}. If it should be many rows, check \`format.delimiters.record\`.`,
    'too large, enclosed': `${ROW_LIMIT}. The value opens with ${enclosure}, which may never be closed. ${ordinary}`,
  };
  return explanations[fault];
}

/** Follows "the value" or "the header". */
export function explainUndecodable(encoding: string): string {
  return `is not valid ${encoding.toUpperCase()}. Name the file's character set in \`format.encoding\`, such as gbk or windows-1252.`;
}

/** `wanted` names the fields that a record should have. */
export function describeFieldCount(count: number, wanted: string[]): string {
  const counts = `the record has ${count} ${count === 1 ? 'field' : 'fields'} for ${wanted.length} ${wanted.length === 1 ? 'column' : 'columns'}`;
  return count < wanted.length
    ? `${counts}, and ends before column ${wanted[count]}.`
    : `${counts}, and goes on after column ${wanted.at(-1)}.`;
}

/** Whether the fields are these names, in any order, with none but empty ones beside them. */
export function isHeader(fields: string[], names: string[]): boolean {
  const given = fields.map(folded).filter(Boolean).sort();
  return given.length > 0 && given.join('\0') === names.map(folded).filter(Boolean).sort().join('\0');
}

/** Such as `sep=;`, which tells Excel the delimiter. */
export function isDelimiterNote(fields: string[], { field }: InputDialect): boolean {
  return /^sep=.$/i.test(fields.join(field));
}

/** Whether a file's first texts show a writer that quotes them all, as R does, where the job knows no enclosure. */
export function seemQuoted(texts: string[], dialect: InputDialect): boolean {
  if (dialect.enclosure !== undefined || !isWriterUnknown(dialect)) return false;
  const filled = texts.filter((text) => !['', 'NA', dialect.nullText.text].includes(text));
  // One value may just be a quotation, which is likelier in the files of Hive and Sqoop.
  return filled.length > (dialect.origin === 'csv' ? 0 : 1) && filled.every((text) => /^".*"$/s.test(text));
}

/** The fault of a first record that is no header in this dialect, whatever the columns. */
export function guessForeignHeader(names: string[], isBare: boolean, dialect: InputDialect): string | undefined {
  if (isDelimiterNote(names, dialect)) return explainDelimiterNote(names.join(dialect.field), dialect);
  const foreign = names.length === 1 && isBare ? guessForeignFormat(names, dialect) : undefined;
  if (foreign) return `the header has only one field. ${foreign}`;
  return hasQuotes(names, dialect) ? `the header has names in quotes. ${QUOTES_ADVICE}` : undefined;
}

/** Advice for a record that seems not to be in this dialect at all. */
export function guessForeignFormat(fields: string[], dialect: InputDialect): string | undefined {
  const text = fields.join(dialect.field);
  const foreign = guessForeignBytes(text);
  if (foreign !== undefined) return foreign;
  const [likeliest] = USUAL_DELIMITERS.map((delimiter) => ({ delimiter, parts: text.split(delimiter) }))
    .filter(({ delimiter, parts }) => delimiter !== dialect.field && parts.length > fields.length)
    .sort((one, other) => other.parts.length - one.parts.length);
  const isQuoted = likeliest?.parts.some((part) => part.startsWith('"')) === true;
  return likeliest && adviseOnDelimiter(likeliest.delimiter, isQuoted);
}

/** Advice for a record that failed, and that looks like something other than a row. */
export function guessNoRow(
  fields: string[],
  names: string[],
  isFirst: boolean,
  hasHeader: boolean,
): string | undefined {
  if (hasHeader) return isHeader(fields, names) ? `The line repeats the header. ${REPEATED_HEADER_ADVICE}` : undefined;
  if (!isFirst) return undefined;
  const known = new Set(names.map(folded));
  const filled = fields.map(folded).filter(Boolean);
  if (filled.filter((field) => known.has(field)).length * 2 >= Math.max(1, filled.length)) {
    return `The line holds names of columns. ${HEADER_ADVICE}`;
  }
  const isTitle = names.length > 1 && filled.length === 1 && /\p{L}/u.test(fields[0] as string);
  return isTitle ? 'If the line is a title, remove it. A header below it needs `format.header`.' : undefined;
}

/** Advice for a record that failed, and that holds marks which the dialect takes for text. */
export function guessMisreading(fields: string[], dialect: InputDialect): string | undefined {
  const foreign = guessForeignBytes(fields.join(dialect.field));
  if (foreign !== undefined) return foreign;
  if (hasQuotes(fields, dialect)) return QUOTES_ADVICE;
  const mayEscape = dialect.name !== 'mysql' && dialect.name !== 'spark' && dialect.escape !== '\\';
  return mayEscape && fields.some((text) => text.endsWith('\\'))
    ? "If its backslash is an escape, give that as `format.delimiters.escape`, or the `format.dialect` of the file's writer."
    : undefined;
}

/** Advice for a record with the wrong number of fields. `isListable` says whether the job could name other columns. */
export function guessFieldCount(fields: string[], wanted: number, dialect: InputDialect, isListable: boolean): string {
  const orColumns = isListable ? ', or list the columns that the file has in `destination.columns`' : '';
  const protect = dialect.name && dialect.name !== 'spark' ? 'Escape' : 'Enclose';
  if (fields.length < wanted) return `${protect} any value that holds a line break${orColumns}.`;
  const delimiter = nameOf(characterOf(dialect.field));
  if (fields.slice(wanted).every((text) => text === '')) {
    return `The first row does not end so. Remove ${delimiter} from the end of this line, or ${protect.toLowerCase()} any value that holds one.`;
  }
  return `${protect} any value that holds ${delimiter}${orColumns}.`;
}

/** Advice for a record that is not text, or not in this encoding. */
function guessForeignBytes(text: string): string | undefined {
  if (text.startsWith('\x1f\uFFFD\b')) return 'The file looks like gzip. Give it a name that ends in .gz.';
  if (/^\0?([^\0]\0){3}/.test(text))
    return 'The file looks like UTF-16. Set `format.encoding` to utf-16le or utf-16be.';
  return undefined;
}

function explainDelimiterNote(note: string, { field }: InputDialect): string {
  const delimiter = note.slice(-1);
  const andGive =
    delimiter === field ? '' : `, and give ${nameOf(characterOf(delimiter))} as \`format.delimiters.field\``;
  return `${JSON.stringify(note)} is a spreadsheet's note of the delimiter. Remove the line${andGive}.`;
}

function adviseOnDelimiter(delimiter: string, isQuoted: boolean): string {
  const writer = { '\t': '`format.dialect: mysql` or `postgres`', '\x01': '`format.dialect: hive`' }[delimiter];
  const more = isQuoted
    ? ', and the quote as `format.delimiters.enclosure`'
    : writer && `, or ${writer} for that program's files`;
  return `Its fields seem to end in ${nameOf(characterOf(delimiter))}. If so, give that as \`format.delimiters.field\`${more ?? ''}.`;
}

function adviseOnEnclosure({ style, name, enclosure }: InputDialect): string {
  const spark =
    name === undefined && enclosure === '"'
      ? 'If Spark wrote the file, with a backslash before a quote, give `format.dialect: spark`. '
      : '';
  return style === 'default'
    ? `${spark}If quotes are ordinary text in this file, give the comma as \`format.delimiters.field\`.`
    : `${spark}Check \`format.delimiters.enclosure\` and \`format.delimiters.escape\`.`;
}

function hasQuotes(fields: string[], { enclosure }: InputDialect): boolean {
  return enclosure === undefined && fields.some((text) => text.startsWith('"'));
}

function folded(name: string): string {
  return name.trim().toLowerCase();
}
