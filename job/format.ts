import { z } from 'zod';

const character = z.string().refine((text) => [...text].length === 1, 'must be one character');

const delimitersSchema = z.strictObject({
  field: character.default(','),
  record: character.default('\n'),
  enclosure: character.optional().describe('Surrounds a value that holds a delimiter.'),
  encloseAll: z.boolean().default(false).describe('Surround every value with the enclosure.'),
  escape: character.optional(),
});

export const textFormatSchema = z.strictObject({
  type: z.literal('text').optional().default('text'),
  compression: z.enum(['none', 'gzip', 'deflate', 'snappy', 'zstd', 'bzip2', 'lzop']).default('none'),
  delimiters: delimitersSchema
    .optional()
    .describe('Without this: commas and line feeds, with RFC 4180 quotes around the values that need them.'),
  spelling: z
    .enum(['jdbc', 'mysqldump', 'postgres'])
    .default('jdbc')
    .describe("How values and NULL are spelt: as Java prints them, as mysqldump does, or as PostgreSQL's CSV does."),
  trueText: z.string().optional().describe('With the postgres spelling: the word for true, in place of TRUE.'),
  falseText: z.string().optional().describe('With the postgres spelling: the word for false, in place of FALSE.'),
  nullText: z.string().optional().describe('Stands for NULL in text columns, even where a value equals it.'),
  nullOther: z.string().optional().describe('Stands for NULL in all other columns, even where a value equals it.'),
  replaceDelimiters: z
    .string()
    .optional()
    .describe('Takes the place of each line break or delimiter in a text value. Empty drops them.'),
});

const epochZone = z
  .string()
  .optional()
  .describe(
    "The zone of times that Parquet or Avro files hold as instants, as Sqoop's and Spark's do. Needed for files that state none.",
  );

const typedFields = {
  types: z
    .enum(['exact', 'sqoop'])
    .default('exact')
    .describe('With sqoop, decimals are strings, and dates and times are milliseconds since 1970.'),
  epochZone,
};

const parquetFormatSchema = z.strictObject({
  type: z.literal('parquet'),
  compression: z.enum(['none', 'snappy', 'gzip', 'zstd']).default('snappy'),
  ...typedFields,
});

const avroFormatSchema = z.strictObject({
  type: z.literal('avro'),
  compression: z.enum(['none', 'deflate', 'snappy', 'zstd', 'bzip2']).default('none'),
  ...typedFields,
});

export const formatSchema = z.discriminatedUnion('type', [textFormatSchema, parquetFormatSchema, avroFormatSchema], {
  error: 'must be text, parquet or avro',
});

export const DIALECTS = ['spark', 'hive', 'mysql', 'postgres'] as const;

/** How files are read. Compression is told from each file's suffix. */
export const inputFormatSchema = textFormatSchema.omit({ compression: true, replaceDelimiters: true }).extend({
  dialect: z
    .enum(DIALECTS)
    .optional()
    .describe('The program that wrote the text. Its defaults stand for the delimiters and markers that are left out.'),
  delimiters: delimitersSchema
    .extend({ field: character.optional(), record: character.or(z.literal('\r\n')).optional() })
    .optional()
    .describe('Without this or a dialect: RFC 4180. Fields end in a comma and records in a line break by default.'),
  header: z.boolean().default(false).describe('Each file starts with a record that names its columns.'),
  encoding: z.string().default('utf-8').describe('A character set, such as gbk or windows-1252.'),
  doubtfulNullText: z.string().optional().describe('A text value that may stand for NULL, and so stops the run.'),
  doubtfulNullOther: z.string().optional().describe('The same, for every other type.'),
  epochZone,
  epochUnit: z
    .enum(['seconds', 'millis', 'micros', 'nanos', 'sqoop'])
    .optional()
    .describe(
      "What a plain integer in Parquet or Avro counts, where it fills a date or time. Sqoop's files need none.",
    ),
});

export type Delimiters = z.output<typeof delimitersSchema>;
export type TextFormat = z.output<typeof textFormatSchema>;
export type ParquetFormat = z.output<typeof parquetFormatSchema>;
export type TypedFormat = ParquetFormat | z.output<typeof avroFormatSchema>;
export type Codec = TextFormat['compression'];
export type Format = z.output<typeof formatSchema>;
export type InputFormat = z.output<typeof inputFormatSchema>;
