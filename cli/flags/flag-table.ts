import { BACK_OFF_FLAGS, EXPORT_GROUPS } from './export-flags';
import { type FlagGroup, honoured, ignored, ignoredWithout, refused, SWITCH } from './flag';
import { LAKE_GROUPS } from './lake-flags';
import { TOOL_GROUPS } from './tool-flags';

const NO_JAVA = 'Decant generates no Java.';
const NO_MAPREDUCE = 'Decant runs no MapReduce job.';
const NO_INPUT = 'An import parses no files.';
const NO_ACCUMULO = 'Accumulo is not supported.';

/** Every flag, by group. Parsing, help, messages and docs/flags.md all read this table. */
// biome-ignore format: one flag to a line
export const GROUPS = {
  connection: { title: 'Connection', flags: {
    connect: honoured('jdbc-url', 'The database, as jdbc:mysql://host:port/name, or any other JDBC URL. MySQL, MariaDB and PostgreSQL need no driver.', { fields: ['source.database', 'destination.database'] }),
    username: honoured('name', 'The account.'),
    password: honoured('password', 'Its password. Other users of this machine can see it, so prefer --password-file.'),
    P: honoured(SWITCH, 'Ask for the password, or read it as a line of standard input where there is no terminal.', { oneDash: true }),
    'password-file': honoured('path', 'A file that holds the password. A plain path is tried on the local disk first.'),
    'password-alias': refused('alias', "Hadoop's credential providers are not supported. Use --password-file."),
    'connection-param-file': honoured('file', 'Java properties that override the URL, the user and the password.'),
    driver: honoured('class', "The JDBC driver's class. MySQL and PostgreSQL take only their own, and load none. With PostgreSQL's, names are read as in SQL: Shop.Item is the table item in the schema shop."),
    'connection-manager': honoured('class', "Sqoop's manager for the database, or its generic one. Its OracleManager or SQLServerManager picks that dialect for any URL. Any other is refused."),
    'use-jdbc': honoured(SWITCH, 'Reach MySQL or PostgreSQL through a JDBC driver too.'),
    'metadata-transaction-isolation-level': ignored('level', 'It does not apply to rows.'),
    'oracle-escaping-disabled': ignored('boolean', 'Names are looked up on the server, and always quoted.'),
  } },
  schema: { title: 'Schemas', flags: {
    schema: honoured('name', "The table's schema: in its exact case for PostgreSQL. By default the account's own, or its search path.", { afterDashes: true, fields: ['source.schema', 'destination.schema'] }),
  } },
  sqlServer: { title: 'SQL Server', flags: {
    'table-hints': honoured('a,b', 'Hints for the table, such as TABLOCK. With NOLOCK, rows may be missed or repeated.', { afterDashes: true, fields: ['source.tableHints', 'destination.tableHints'] }),
    'identity-insert': honoured(SWITCH, "Export the input's values to an identity column.", { afterDashes: true, fields: ['destination.identityInsert', 'destination.identityInsert: true'] }),
    'non-resilient': ignored(SWITCH, 'A split that loses its connection always starts again.', { afterDashes: true }),
  } },
  csv: { title: "PostgreSQL's --direct", flags: {
    'boolean-true-string': honoured('word', 'With --direct, stands for true. TRUE by default.', { afterDashes: true, fields: ['format.trueText'] }),
    'boolean-false-string': honoured('word', 'With --direct, stands for false. FALSE by default.', { afterDashes: true, fields: ['format.falseText'] }),
  } },
  source: { title: 'What to read', flags: {
    table: honoured('name', 'A table or view.', { fields: ['source.table'] }),
    columns: honoured('a,b', 'The columns to read, in order. All of them by default.', { fields: ['source.columns'] }),
    'exclude-columns': honoured('a,b', 'Columns to leave out. For all tables, write each as table.column. May be repeated.', { repeats: true, fields: ['source.excludeColumns'] }),
    mask: honoured('column=hmac,...', "Write each value's HMAC-SHA256 in its place. For all tables, write table.column=hmac. May be repeated.", { repeats: true, fields: ['source.mask'] }),
    'mask-key-file': honoured('path', 'A local file that holds the key for --mask. By default the key is in DECANT_MASK_KEY.'),
    where: honoured('sql', "A condition on the table's rows. It does not apply to --query.", { fields: ['source.where'] }),
    query: honoured('sql', "A SELECT, with $CONDITIONS where each split's range belongs. Needs --target-dir, or a table to load.", { letter: 'e', fields: ['source.query'] }),
    'time-zone': honoured('zone', "The zone in which TIMESTAMP values are read. The server's by default.", { fields: ['source.timeZone'] }),
    consistent: honoured(SWITCH, "Read all splits from one snapshot, and report MySQL's binlog position.", { fields: ['source.consistent'] }),
    'relaxed-isolation': honoured(SWITCH, 'Read uncommitted rows.', { fields: ['source.isolation', 'source.isolation: read-uncommitted'] }),
    'allow-row-security': honoured(SWITCH, "Import what this account sees, though the database may hide rows or mask values.", { fields: ['source.allowRowSecurity', 'source.allowRowSecurity: true'] }),
    'fetch-size': honoured('n', 'Rows that a JDBC driver fetches at once. By default it follows their size.', { fields: ['source.fetchSize'] }),
    'inline-lob-limit': ignored('bytes', 'Large values are always written in their row.'),
  } },
  splits: { title: 'Splits', flags: {
    'num-mappers': honoured('n', 'Connections that read at once. 4 by default.', { letter: 'm', fields: ['parallelism'] }),
    'split-by': honoured('column', 'The column or expression that divides the rows under --consistent. Otherwise the primary key does, since no update moves a row along it.', { fields: ['split.by'] }),
    'boundary-query': honoured('sql', 'Gives the lowest and highest split value to import.', { fields: ['split.boundaryQuery'] }),
    'split-limit': honoured('n', 'The widest range of one split; in seconds for a time.', { fields: ['split.maxKeyRange'] }),
    'split-per-map': honoured('n', 'Files for each connection. 1 by default.', { fields: ['split.filesPerConnection'] }),
    'max-rows-per-second': honoured('n', 'A limit for the whole run.', { fields: ['rowsPerSecond'] }),
    ...BACK_OFF_FLAGS,
    'autoreset-to-one-mapper': ignored(SWITCH, 'A source with nothing to split by always runs as one split.'),
    'direct-split-size': ignored('bytes', '-m sets the number of files.'),
  } },
  destination: { title: 'Where to write', flags: {
    'target-dir': honoured('path', "The directory. By default it has the table's name, in the HDFS home or the local working directory.", { fields: ['destination.dir'] }),
    'warehouse-dir': honoured('path', "The parent of a directory that has the table's name."),
    'delete-target-dir': honoured(SWITCH, 'Replace the directory, once the new data is whole.', { fields: ['destination.ifExists', 'destination.ifExists: replace', 'destination.hive.clearDir'] }),
    append: honoured(SWITCH, 'Add files to the directory.', { fields: ['destination.ifExists', 'destination.ifExists: append'] }),
    'temporary-rootdir': ignored('path', 'Files are staged in a hidden folder by the target.'),
  } },
  files: { title: 'File format', flags: {
    'as-textfile': honoured(SWITCH, 'Write delimited text. The default.', { fields: ['format.type', 'format.type: text'] }),
    'as-avrodatafile': honoured(SWITCH, 'Write Avro container files.', { fields: ['format.type: avro'] }),
    'as-parquetfile': honoured(SWITCH, 'Write Parquet files, with snappy by default.', { fields: ['format.type: parquet'] }),
    'as-sequencefile': refused(SWITCH, "SequenceFiles need Sqoop's generated Java class. Use --as-avrodatafile or --as-parquetfile.", { unless: 'as-textfile' }),
    compress: honoured(SWITCH, 'Compress: text with gzip, Avro with deflate, Parquet with snappy.', { letter: 'z', fields: ['format.compression: gzip'] }),
    'compression-codec': honoured('codec', 'gzip, deflate, snappy, zstd, bzip2, lzop or none, by name or by Hadoop class.', { fields: ['format.compression'] }),
    'sqoop-types': honoured(SWITCH, "Give Parquet and Avro Sqoop's types: decimals as strings, times as milliseconds.", { fields: ['format.types', 'format.types: sqoop'] }),
    'epoch-zone': honoured('zone', "The zone of times stored as milliseconds or instants: that of Sqoop's JVM. Needed to add to files that state none; UTC for new ones.", { fields: ['format.epochZone'] }),
    direct: honoured(SWITCH, "Spell values as mysqldump does, with TIMESTAMP in UTC, or as PostgreSQL's CSV does. With Oracle, times are the driver's strings. The speed is the same.", { fields: ['format.spelling', 'format.spelling: mysqldump', 'format.spelling: postgres'] }),
    'map-column-java': honoured('column=Type,...', 'Write columns as another Java type, such as String or Long.', { fields: ['columnTypes'] }),
  } },
  output: { title: 'Text', flags: {
    'fields-terminated-by': honoured('char', 'Ends a field. A comma by default.', { fields: ['format.delimiters', 'format.delimiters.field'] }),
    'lines-terminated-by': honoured('char', 'Ends a record. A line feed by default.', { fields: ['format.delimiters.record'] }),
    'enclosed-by': honoured('char', 'Surrounds every value.', { fields: ['format.delimiters.enclosure', 'format.delimiters.encloseAll'] }),
    'optionally-enclosed-by': honoured('char', 'Surrounds a value that holds a delimiter.', { fields: ['format.delimiters.enclosure'] }),
    'escaped-by': honoured('char', 'Goes before a delimiter or enclosure in a value.', { fields: ['format.delimiters.escape'] }),
    'mysql-delimiters': honoured(SWITCH, 'Commas, line feeds, optional single quotes and backslash escapes. Overrides the five flags above.'),
    'null-string': honoured('text', 'Stands for NULL in text columns.', { fields: ['format.nullText'] }),
    'null-non-string': honoured('text', 'Stands for NULL in other columns.', { fields: ['format.nullOther'] }),
    'hive-drop-import-delims': honoured(SWITCH, 'Drop line breaks and delimiters from text values.', { fields: ['format.replaceDelimiters'] }),
    'hive-delims-replacement': honoured('text', 'Replace line breaks and delimiters in text values.', { fields: ['format.replaceDelimiters'] }),
  } },
  timeLimit: { title: 'Time limit', flags: {
    timeout: honoured('duration', 'Stop and fail a run that has not committed by then, such as 90m or 2h. 0 for no limit.', { fields: ['timeoutSeconds'] }),
  } },
  run: { title: 'Running', flags: {
    'print-job': honoured(SWITCH, "Print the job's JSON and exit, connecting to nothing."),
    'dry-run': honoured(SWITCH, 'Print the columns, splits and warnings, and change nothing.'),
    json: honoured(SWITCH, 'Print the result as JSON.'),
    'task-queue': honoured('queue', "Hand the job to that queue's workers. Without it the command runs a worker of its own."),
    'workflow-id': honoured('id', 'Name the run.'),
    detach: honoured(SWITCH, 'Return once the run has started. Needs --task-queue.'),
    'options-file': honoured('file', 'Read arguments from a file, one to a line.'),
    verbose: honoured(SWITCH, 'Log more.'),
    help: honoured(SWITCH, 'List the flags.'),
  } },
  hadoop: { title: 'Hadoop', flags: {
    D: honoured('key=value', 'Set a Hadoop property. May be repeated.', { oneDash: true, repeats: true }),
    conf: honoured('file', 'Read Hadoop properties from an XML file. May be repeated.', { oneDash: true, repeats: true }),
    fs: honoured('url', 'The file system of paths with no scheme, or "local".', { oneDash: true }),
    jt: ignored('address', NO_MAPREDUCE, { oneDash: true }),
    files: ignored('a,b', NO_MAPREDUCE, { oneDash: true }),
    libjars: honoured('a,b', 'Local jars that hold the JDBC driver. Those of SQOOP_HOME/lib and HADOOP_CLASSPATH follow.', { oneDash: true, repeats: true }),
    archives: ignored('a,b', NO_MAPREDUCE, { oneDash: true }),
    'mapreduce-job-name': ignored('name', NO_MAPREDUCE),
    'hadoop-home': ignored('dir', NO_MAPREDUCE),
    'hadoop-mapred-home': ignored('dir', NO_MAPREDUCE),
    'skip-dist-cache': ignored(SWITCH, NO_MAPREDUCE),
  } },
  codegen: { title: 'Java', flags: {
    outdir: ignored('dir', NO_JAVA),
    bindir: ignored('dir', NO_JAVA),
    'package-name': ignored('name', NO_JAVA),
    'class-name': ignored('name', NO_JAVA),
    'escape-mapping-column-names': ignored('boolean', NO_JAVA),
    'throw-on-error': ignored(SWITCH, NO_JAVA),
    'jar-file': ignored('file', `${NO_JAVA} Give any delimiters that are compiled into the jar as flags.`, { warn: true }),
  } },
  input: { title: 'Parsing text', flags: {
    'input-fields-terminated-by': ignored('char', NO_INPUT),
    'input-lines-terminated-by': ignored('char', NO_INPUT),
    'input-enclosed-by': ignored('char', NO_INPUT),
    'input-optionally-enclosed-by': ignored('char', NO_INPUT),
    'input-escaped-by': ignored('char', NO_INPUT),
    'input-null-string': ignored('text', NO_INPUT),
    'input-null-non-string': ignored('text', NO_INPUT),
  } },
  incremental: { title: 'Incremental imports', flags: {
    incremental: honoured('mode', 'Import only new rows: append for a column that grows, lastmodified for a time of change, log to mirror every change.', { fields: ['incremental.mode'] }),
    'check-column': honoured('column', 'The column whose value marks a row as new.', { fields: ['incremental.column'] }),
    'last-value': honoured('value', 'Where to continue from, as the last run printed it. From the beginning by default.', { fields: ['incremental.lastValue'] }),
    lookback: honoured('duration', 'How late a row may commit and still arrive, such as 90s, 15m, 2h, 1d or 0. 1h by default.', { fields: ['incremental.lookbackSeconds'] }),
    'merge-key': honoured('a,b', 'With lastmodified and no --append, keep only the newest row for each key.', { fields: ['incremental.mergeKey'] }),
    'delete-missing': honoured(SWITCH, "With --merge-key, read the source's keys and remove the rows that have gone.", { fields: ['incremental.deleteMissing'] }),
    'soft-delete': honoured('column', 'With log, keep deleted rows, and put the time of deletion in this new column.', { fields: ['incremental.softDelete'] }),
    'full-refresh': honoured(SWITCH, 'Replace the loaded rows with the whole source, all or nothing. Later runs continue from this one.', { fields: ['destination.fullRefresh'] }),
  } },
  dates: { title: 'Run dates', flags: {
    'run-date': honoured('date', 'What {{date}}, {{date-1d:yyyyMMdd}} and @{date-1d:yyyyMMdd} stand for in SQL, table names and paths. Now by default.', { fields: ['runDate'] }),
    'run-date-zone': honoured('zone', "The zone of that date. This machine's by default.", { fields: ['runDateZone'] }),
  } },
  validation: { title: 'Validation', flags: {
    validate: honoured(SWITCH, 'Read the copy back, and publish it only if its count and checksum are those of the source.', { fields: ['validate'] }),
    validator: honoured('class', "Sqoop's RowCountValidator. Any other is refused."),
    'validation-threshold': honoured('class', "Sqoop's AbsoluteValidationThreshold. Any other is refused."),
    'validation-failurehandler': honoured('class', "Sqoop's AbortOnFailureHandler or LogOnFailureHandler. With either, a mismatch fails the run."),
  } },
  badRows: { title: 'Bad rows', flags: {
    'max-bad-rows': honoured('n', 'Set up to this many rows aside, if they cannot arrive exactly. One more fails the run. Each table of import-all-tables has this limit. 0 by default.', { fields: ['badRows.max'] }),
    'bad-rows-dir': honoured('path', 'Where a run publishes a file of the rows that it set aside.', { fields: ['badRows.dir'] }),
    scan: honoured(SWITCH, 'With --dry-run, read all the data, and list every column that would stop the run.'),
  } },
  accumulo: { title: 'Accumulo', flags: {
    'accumulo-table': refused('name', NO_ACCUMULO),
    'accumulo-column-family': refused('name', NO_ACCUMULO),
    'accumulo-row-key': ignoredWithout('accumulo-table', 'column'),
    'accumulo-visibility': ignoredWithout('accumulo-table', 'label'),
    'accumulo-create-table': ignoredWithout('accumulo-table'),
    'accumulo-batch-size': ignoredWithout('accumulo-table', 'bytes'),
    'accumulo-max-latency': ignoredWithout('accumulo-table', 'ms'),
    'accumulo-zookeepers': ignoredWithout('accumulo-table', 'hosts'),
    'accumulo-instance': ignoredWithout('accumulo-table', 'name'),
    'accumulo-user': ignoredWithout('accumulo-table', 'name'),
    'accumulo-password': ignoredWithout('accumulo-table', 'password'),
  } },
  ...LAKE_GROUPS,
  ...TOOL_GROUPS,
  ...EXPORT_GROUPS,
} satisfies Record<string, FlagGroup>;

export type GroupName = keyof typeof GROUPS;
export type FlagName = { [Group in GroupName]: keyof (typeof GROUPS)[Group]['flags'] }[GroupName];

export function flagsIn(group: GroupName): FlagName[] {
  return Object.keys(GROUPS[group].flags) as FlagName[];
}

/** The Hadoop properties that shape a destination, by the job field that each sets. */
export const PROPERTIES = {
  'destination.filePrefix': { key: 'mapreduce.output.basename', about: 'Starts each file name, in place of "part".' },
  'destination.successFile': {
    key: 'mapreduce.fileoutputcommitter.marksuccessfuljobs',
    about: 'false leaves out _SUCCESS.',
  },
  'destination.hbase.keyCells': {
    key: 'sqoop.hbase.add.row.key',
    about: "true stores an HBase row key's columns as cells too.",
  },
  'source.timesAsText': {
    key: 'oraoop.timestamp.string',
    about: "false keeps Oracle's times as times under --direct.",
  },
  'destination.replication': { key: 'dfs.replication', about: 'Copies of each HDFS block.' },
  'destination.blockSize': { key: 'dfs.blocksize', about: 'The size of HDFS blocks, such as 256m.' },
};
