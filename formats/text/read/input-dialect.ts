import type { Delimiters, InputFormat } from '../../../job/format';
import { type DialectFormat, MYSQL_NULL, resolveDialect, type TextDialect } from '../dialect';

export type DialectName = NonNullable<InputFormat['dialect']>;

/** The program that a file's name suggests. `recorded` means that a commit record gives the file's exact format. */
export type Origin = 'recorded' | 'import' | 'spark' | 'csv' | 'unknown';

/** A dialect, with what only a reader needs to know. */
export interface InputDialect extends TextDialect {
  /** The program that wrote the text, if the job or a journal says. Without one, what programs read differently stops the run. */
  name?: DialectName;
  origin: Origin;
  /** The marker for NULL of a program that writes it with nothing escaped, as Hive and MySQL do. */
  unescapedNull?: string;
  /** Whether the job named the record delimiter. */
  recordIsChosen: boolean;
  /** What an import's null flags gave, on an export. Such a value may or may not be NULL, and so stops the run. */
  doubtfulNullText?: string;
  doubtfulNullOther?: string;
}

export type TextInputFormat = Omit<InputFormat, 'type' | 'header' | 'encoding'>;

/** What each program writes by default. */
const DELIMITERS: Record<DialectName, Partial<Delimiters>> = {
  spark: { enclosure: '"', escape: '\\' },
  hive: { field: '\x01' },
  mysql: { field: '\t', escape: '\\' },
  postgres: { field: '\t', escape: '\\' },
};

const ORIGINS: [Origin, RegExp][] = [
  ['spark', /part-\d{5,}-[^/]*[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}[^/]*\.csv(\.\w+)?$/],
  ['import', /-[mr]-\d{5,}(\.(?!csv|tsv)\w+)?$/],
  ['csv', /\.[ct]sv(\.\w+)?$/i],
];

export function originOf(fileName: string): Origin {
  return ORIGINS.find(([, pattern]) => pattern.test(fileName))?.[0] ?? 'unknown';
}

/** `hiveNull` is the marker of the Hive table that the file belongs to, if that has escapes. */
export function resolveInputDialect(format: TextInputFormat, origin: Origin, hiveNull?: string): InputDialect {
  const name = format.dialect ?? (hiveNull === undefined ? undefined : 'hive');
  const dialect = resolveDialect(withDefaults(format));
  const isSpark = name === 'spark';
  const unescapedNull = hiveNull ?? (name && !isSpark ? MYSQL_NULL : undefined);
  const marker = isSpark ? '' : unescapedNull;
  if (!dialect.nullText.chosen) dialect.nullText.text = marker ?? dialect.nullText.text;
  // The mysql client prints the word, which only text could also be. An escaped N is NULL beside any marker.
  if (!dialect.nullOther.chosen)
    dialect.nullOther.text = name === 'mysql' ? 'NULL' : (marker ?? dialect.nullOther.text);
  const { doubtfulNullText, doubtfulNullOther } = format;
  const recordIsChosen = format.delimiters?.record !== undefined;
  return { ...dialect, name, origin, unescapedNull, recordIsChosen, doubtfulNullText, doubtfulNullOther };
}

/** Whether neither the job nor a commit record names the program that wrote the text, so `\N` and the like are unclear. */
export function isWriterUnknown({ name, origin, style }: InputDialect): boolean {
  return name === undefined && origin !== 'recorded' && style !== 'csv';
}

export function looksLikeSpark({ name, origin }: InputDialect): boolean {
  return name === undefined && origin === 'spark';
}

function withDefaults(format: TextInputFormat): DialectFormat {
  const { dialect, delimiters: given } = format;
  if (dialect === undefined && given === undefined) return { ...format, delimiters: undefined };
  const usual = dialect && DELIMITERS[dialect];
  const delimiters = {
    field: given?.field ?? usual?.field ?? ',',
    record: given?.record ?? '\n',
    enclosure: given?.enclosure ?? usual?.enclosure,
    encloseAll: given?.encloseAll ?? false,
    escape: given?.escape ?? usual?.escape,
  };
  return { ...format, delimiters, spelling: dialect ? 'jdbc' : format.spelling };
}
