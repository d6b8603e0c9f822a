import { type FlagGroup, honoured, ignored, refused, SWITCH } from './flag';
import { NO_PROGRAM } from './lake-flags';

// biome-ignore format: one flag to a line
export const BACK_OFF_FLAGS = {
  'max-threads-running': honoured('n', "Back off while the server's Threads_running, less Decant's own, is above this.", { fields: ['backOff.maxThreadsRunning'] }),
  'max-replica-lag': honoured('duration', 'Back off while a replica is further behind than this, such as 30s.', { fields: ['backOff.maxLagSeconds'] }),
  replicas: honoured('hosts', 'The replicas whose lag counts, as host[:port],... By default the server itself.', { fields: ['backOff.replicas'] }),
};

const notInherited = (flag: string): string =>
  `Without --input-${flag}, a field that equals it stops the run. Sqoop would store it as a value.`;
const standsIn = (flag: string): string => `Stands in for --input-${flag}.`;

const ONE_TABLE = 'It applies to one table. Leave that out with --exclude-tables, and export it by itself.';

const ALLOW_READ_ONLY = honoured(SWITCH, "Write to a read-only server, as an administrator's account can.", {
  fields: ['destination.allowReadOnly'],
});

/** The groups of the flag table that only `export` and `rollback` have. */
// biome-ignore format: one flag to a line
export const EXPORT_GROUPS = {
  exportSource: { title: 'What to read', flags: {
    'export-dir': honoured('path', 'A directory, a file or a glob. Names that start with _ or . are skipped.', { fields: ['source.dir'] }),
    columns: honoured('a,b', "What each field is, in order. The table's columns by default.", { fields: ['destination.columns'] }),
    header: honoured(SWITCH, 'Each file starts with a line that names its columns, in any order.', { fields: ['format.header', 'format.header: true'] }),
    encoding: honoured('charset', 'The character set, such as gbk or windows-1252. UTF-8 by default.', { fields: ['format.encoding'] }),
    'time-zone': honoured('zone', "The zone in which TIMESTAMP values are written. By default the import's, or the server's.", { fields: ['destination.timeZone'] }),
    'epoch-zone': honoured('zone', "The zone of times that Parquet or Avro holds as milliseconds or instants: that of Sqoop's JVM. Needed for files that state none.", { fields: ['format.epochZone'] }),
    'epoch-unit': honoured('unit', "What a plain integer in Parquet or Avro counts, where it fills a date or time: seconds, millis, micros, nanos or sqoop. Sqoop's files need none.", { fields: ['format.epochUnit'] }),
    direct: honoured(SWITCH, "For MySQL, read NULL and \\N as NULL, and take the delimiters from the output flags alone. For PostgreSQL, read its CSV. The speed is the same.", { fields: ['format.spelling', 'format.spelling: mysqldump', 'format.spelling: postgres'] }),
    'map-column-java': ignored('column=Type,...', 'Each field is read as the type of its column.'),
  } },
  exportDestination: { title: 'Where to write', flags: {
    table: honoured('name', 'An existing table. Rows are added to it, unless a flag below says otherwise.', { fields: ['destination.table'] }),
    call: honoured('procedure', 'Call a stored procedure once for each row, in place of --table.', { fields: ['destination.procedure', 'destination.mode: call'] }),
    'update-key': honoured('a,b', 'Update the rows that these columns match. The last line for a key wins.', { fields: ['destination.key', 'destination.mode: update'] }),
    'update-mode': honoured('mode', 'updateonly, the default, counts a line that matches no row. allowinsert inserts it.'),
    replace: honoured(SWITCH, "Replace all the table's rows, once the new ones are whole.", { fields: ['destination.mode: replace'] }),
    'replace-where': honoured('sql', 'Replace the rows that meet a condition. Every new row must meet it too.', { fields: ['destination.where', 'destination.mode: replace-where'] }),
    'allow-empty': honoured(SWITCH, 'Let an input with no rows replace rows.', { fields: ['destination.allowEmpty', 'destination.allowEmpty: true'] }),
    'keep-previous': honoured(SWITCH, 'Keep the rows that --replace replaces, for decant rollback.', { fields: ['destination.keepPrevious', 'destination.keepPrevious: true'] }),
    'no-swap': honoured(SWITCH, 'Have --replace delete and insert in one transaction, for replicas that filter tables.', { fields: ['destination.noSwap', 'destination.noSwap: true'] }),
    'commit-every': honoured('n', 'Check all rows, then publish at most n in each transaction. A failure keeps the earlier parts, and a rerun goes on after them.', { fields: ['destination.commitEvery'] }),
    'allow-read-only': ALLOW_READ_ONLY,
    round: honoured(SWITCH, "Round decimals and fractions of a second to their column's scale, half away from zero.", { fields: ['destination.round', 'destination.round: true'] }),
    'staging-table': honoured('name', 'An existing, empty table to stage in. Decant makes its own by default.', { fields: ['destination.stagingTable'] }),
    'clear-staging-table': honoured(SWITCH, 'Empty the --staging-table first.', { fields: ['destination.clearStagingTable', 'destination.clearStagingTable: true'] }),
    'num-mappers': honoured('n', 'Connections that load at once. 4 by default.', { letter: 'm', fields: ['parallelism'] }),
    'max-rows-per-second': honoured('n', 'A limit for the whole run.', { fields: ['rowsPerSecond'] }),
    ...BACK_OFF_FLAGS,
    batch: ignored(SWITCH, 'Rows always go in batches.'),
    'relaxed-isolation': ignored(SWITCH, 'It applies to imports alone.'),
    'temporary-rootdir': ignored('path', 'An export writes no files.'),
  } },
  exportInput: { title: 'Parsing text', flags: {
    dialect: honoured('name', 'Read text as spark, hive, mysql or postgres writes it. The flags below override its defaults.', { fields: ['format.dialect'] }),
    'input-fields-terminated-by': honoured('char', 'Ends a field. A comma by default.', { fields: ['format.delimiters', 'format.delimiters.field'] }),
    'input-lines-terminated-by': honoured('char', 'Ends a record: one character, or \\r\\n. LF, CRLF or CR by default.', { fields: ['format.delimiters.record'] }),
    'input-enclosed-by': honoured('char', 'Surrounds every value.', { fields: ['format.delimiters.encloseAll'] }),
    'input-optionally-enclosed-by': honoured('char', 'May surround a value.', { fields: ['format.delimiters.enclosure'] }),
    'input-escaped-by': honoured('char', 'Goes before a delimiter or enclosure in a value.', { fields: ['format.delimiters.escape'] }),
    'input-null-string': honoured('text', 'Stands for NULL in text columns.', { fields: ['format.nullText'] }),
    'input-null-non-string': honoured('text', 'Stands for NULL in other columns.', { fields: ['format.nullOther'] }),
  } },
  exportOutput: { title: 'Output flags', flags: {
    'fields-terminated-by': honoured('char', standsIn('fields-terminated-by')),
    'lines-terminated-by': honoured('char', standsIn('lines-terminated-by')),
    'enclosed-by': honoured('char', standsIn('enclosed-by')),
    'optionally-enclosed-by': honoured('char', standsIn('optionally-enclosed-by')),
    'escaped-by': honoured('char', standsIn('escaped-by')),
    'mysql-delimiters': honoured(SWITCH, 'Commas, line feeds, optional single quotes and backslash escapes. Overrides the five flags above.'),
    'null-string': honoured('text', notInherited('null-string'), { fields: ['format.doubtfulNullText'] }),
    'null-non-string': honoured('text', notInherited('null-non-string'), { fields: ['format.doubtfulNullOther'] }),
  } },
  exportHive: { title: 'Hive', flags: {
    'hcatalog-table': honoured('name', 'Read this Hive table or view, or db.table, in place of --export-dir. Columns are matched by name.', { fields: ['source.hive', 'source.hive.table'] }),
    'hcatalog-database': honoured('name', 'Its database. The one in the URL by default.', { fields: ['source.hive.database'] }),
    'hcatalog-partition-keys': honoured('a,b', 'Read only the partitions in which these keys have given values.', { fields: ['source.hive.partition'] }),
    'hcatalog-partition-values': honoured('a,b', 'Those values.', { fields: ['source.hive.partition'] }),
    'hive-table': honoured('name', 'As --hcatalog-table.'),
    'hive-database': honoured('name', 'As --hcatalog-database, for --hive-table.'),
    'hive-partition-key': honoured('a,b', 'As --hcatalog-partition-keys.'),
    'hive-partition-value': honoured('a,b', 'As --hcatalog-partition-values.'),
    'map-column-hive': ignored('column=TYPE,...', 'The table has its own types.'),
    'hive-home': ignored('dir', NO_PROGRAM),
    'hcatalog-home': ignored('dir', NO_PROGRAM),
  } },
  exportAll: { title: 'Tables', flags: {
    'warehouse-dir': honoured('path', "The parent of the directories, each of which has its table's name.", { fields: ['source.dir'] }),
    tables: honoured('a,b*', 'The directories to export, by name or glob, in any order. All of them by default.', { fields: ['source.tables'] }),
    'exclude-tables': honoured('a,b*', 'Directories to leave out, by name or glob, in their exact case.', { fields: ['source.exclude'] }),
    upsert: honoured(SWITCH, "Update the rows that each table's primary key matches, and insert the others.", { fields: ['destination.mode: upsert'] }),
    'num-mappers': honoured('n', 'Connections that load at once, for all tables together. 4 by default.', { letter: 'm', fields: ['parallelism'] }),
    'export-dir': refused('path', "Each table has a directory of its own. Give their parent as --warehouse-dir."),
    table: refused('name', 'Choose the tables with --tables, or export one with decant export.'),
    'update-key': refused('a,b', "Give --upsert, which matches rows by each table's primary key."),
    'update-mode': refused('mode', "Give --upsert, which matches rows by each table's primary key."),
    'commit-every': refused('n', 'The tables change in one transaction.'),
    'no-swap': ignored(SWITCH, 'Several tables are never swapped.'),
    columns: refused('a,b', ONE_TABLE, { fields: ['destination.columns'] }),
    call: refused('procedure', ONE_TABLE),
    'replace-where': refused('sql', ONE_TABLE),
    'staging-table': refused('name', ONE_TABLE),
    'clear-staging-table': refused(SWITCH, ONE_TABLE),
  } },
  rollback: { title: 'What to roll back', flags: {
    table: honoured('name', 'A table that was replaced with --keep-previous.', { fields: ['destination.table'] }),
    tables: honoured('a,b', 'Several such tables, which are rolled back as one change.'),
    'options-file': honoured('file', 'Read arguments from a file, one to a line.'),
    help: honoured(SWITCH, 'List the flags.'),
    'allow-read-only': ALLOW_READ_ONLY,
  } },
} satisfies Record<string, FlagGroup>;
