import { type FlagGroup, honoured, ignored, refused, SWITCH } from './flag';

export const NO_PROGRAM = 'Decant speaks to HiveServer2, and runs no Hive program.';
const hiveField = (name: string): { fields: string[] } => ({ fields: [`destination.hive.${name}`] });
const hbaseField = (name: string): { fields: string[] } => ({
  fields: [`destination.hbase.${name}`, `source.hbase.${name}`],
});

const catalogField = (name: string): { fields: string[] } => ({ fields: [`iceberg.${name}`] });

/** The key in a worker's configuration for each flag that describes an Iceberg catalog. */
export const CATALOG_SETTINGS = {
  'iceberg-url': 'url',
  'iceberg-warehouse': 'warehouse',
  'iceberg-journal-dir': 'journalDir',
  'iceberg-oauth-url': 'oauthUrl',
  'iceberg-oauth-scope': 'oauthScope',
  'iceberg-signing-name': 'signingName',
  'iceberg-signing-region': 'signingRegion',
} as const;

/** The environment variable that stands in for such a flag. */
export function variableOf(flag: string): string {
  return `DECANT_${flag.toUpperCase().replaceAll('-', '_')}`;
}

/** The groups of the flag table for Hive, HBase and Iceberg. */
// biome-ignore format: one flag to a line
export const LAKE_GROUPS = {
  hiveServer: { title: 'HiveServer2', flags: {
    'hs2-url': honoured('jdbc-url', 'Such as jdbc:hive2://host:10000/default. DECANT_HIVE_URL by default.', { fields: ['hive.url'] }),
    'hs2-user': honoured('name', "The user, unless the URL has one. The password is the URL's, or DECANT_HIVE_PASSWORD."),
    'hs2-keytab': refused('file', 'Run kinit first, or name the keytab in KRB5_CLIENT_KTNAME.'),
  } },
  hive: { title: 'Hive', flags: {
    'hive-import': honoured(SWITCH, 'Load a Hive table, and create it if it is missing.', { fields: ['destination.hive', 'destination.hive.byPosition'] }),
    'hive-table': honoured('name', "The table, or db.table. It has the source's name by default.", hiveField('table')),
    'hive-database': honoured('name', 'Its database. The one in the URL by default.', hiveField('database')),
    'hive-overwrite': honoured(SWITCH, 'Replace the rows of the table, or of the partitions that are written.'),
    'create-hive-table': honoured(SWITCH, 'Fail if the table exists.', { fields: ['destination.ifExists: fail'] }),
    'hive-partition-key': honoured('a,b', 'Partition keys. Those with no value take it from the column of that name.', hiveField('partitionBy')),
    'hive-partition-value': honoured('a,b', 'Their values.', hiveField('partition')),
    'external-table-dir': honoured('path', "A new table's folder, whose files stay if the table is dropped."),
    'map-column-hive': honoured('column=TYPE,...', 'The types of new columns.', hiveField('columnTypes')),
    'add-columns': honoured(SWITCH, 'Add the source columns that the table lacks.', hiveField('addColumns')),
    'hive-home': ignored('dir', NO_PROGRAM),
  } },
  hiveSource: { title: 'What to define', flags: {
    table: honoured('name', 'The table or view whose columns the Hive table gets.'),
    'as-parquetfile': honoured(SWITCH, 'Store it as Parquet, and not as text.'),
    'options-file': honoured('file', 'Read arguments from a file, one to a line.'),
    verbose: ignored(SWITCH, 'There is nothing more to show.'),
    help: honoured(SWITCH, 'Show these flags.'),
  } },
  hcatalogImport: { title: 'HCatalog', flags: {
    'hcatalog-table': honoured('name', 'Load this Hive table, or db.table, matching columns only by name.'),
    'hcatalog-database': honoured('name', 'Its database. The one in the URL by default.'),
    'hcatalog-partition-keys': honoured('a,b', 'As --hive-partition-key.'),
    'hcatalog-partition-values': honoured('a,b', 'As --hive-partition-value.'),
    'create-hcatalog-table': honoured(SWITCH, 'Create the table, and fail if it exists.', hiveField('create: ifMissing')),
    'drop-and-create-hcatalog-table': honoured(SWITCH, 'Put a new table in the place of any old one, once the data is whole.', hiveField('create')),
    'hcatalog-storage-stanza': honoured('text', "The end of a new table's CREATE TABLE, such as 'stored as orc'.", hiveField('storage')),
    'hcatalog-home': ignored('dir', NO_PROGRAM),
  } },
  hbase: { title: 'HBase', flags: {
    'hbase-url': honoured('url', "HBase's REST gateway, as http://host:8080. DECANT_HBASE_URL by default."),
    'hbase-table': honoured('name', 'An HBase table, in place of files. Needs --column-family.', hbaseField('table')),
    'column-family': honoured('name', 'The family that has a cell for each column.', hbaseField('family')),
    'hbase-row-key': honoured('a,b', 'The columns whose values, joined by _, are the row key. The whole primary key by default.', hbaseField('rowKey')),
  } },
  hbaseImport: { title: 'Writing to HBase', flags: {
    'hbase-create-table': honoured(SWITCH, 'Create the table or the family, if it is missing.', { fields: ['destination.hbase.create', 'destination.hbase.create: true'] }),
    'hbase-bulkload': ignored(SWITCH, 'Rows always go through the gateway.'),
  } },
  catalog: { title: 'Iceberg catalog', flags: {
    'iceberg-url': honoured('url', 'The REST catalog, as https://host:8181. DECANT_ICEBERG_URL by default, and likewise for the flags below. Its secret is in DECANT_ICEBERG_TOKEN, or for OAuth in DECANT_ICEBERG_CREDENTIAL as id:secret. With _FILE, each names a file.', catalogField('url')),
    'iceberg-warehouse': honoured('name', "The catalog's warehouse. For Glue an account's id, and for S3 Tables a table bucket's ARN.", catalogField('warehouse')),
    'iceberg-journal-dir': honoured('path', "Where the tables' journals are kept. Beside each table by default. A table keeps the one of its first load.", catalogField('journalDir')),
    'iceberg-oauth-url': honoured('url', "Where OAuth tokens come from. The catalog's /v1/oauth/tokens by default.", catalogField('oauthUrl')),
    'iceberg-oauth-scope': honoured('scope', 'The scope to ask for. catalog by default.', catalogField('oauthScope')),
    'iceberg-signing-name': honoured('service', "Sign requests for this AWS service, with S3's credentials. The URLs of Glue and S3 Tables need none.", catalogField('signingName')),
    'iceberg-signing-region': honoured('region', "The region to sign for. By default the URL's, or else S3's.", catalogField('signingRegion')),
  } },
  icebergImport: { title: 'Iceberg', flags: {
    'iceberg-table': honoured('namespace.table', "Load this Iceberg table, and create it if it is missing. --target-dir or --warehouse-dir gives a new table's location.", { fields: ['destination.iceberg', 'destination.iceberg.table'] }),
    'iceberg-overwrite': honoured(SWITCH, 'Replace the rows of the table, or of the partitions that are written.'),
    'iceberg-partition-by': honoured('a,b', "A new table's partitioning, such as 'day(create_time),bucket(16,id),state'. May be repeated.", { repeats: true, fields: ['destination.iceberg.partitionBy'] }),
  } },
  icebergExport: { title: 'Iceberg', flags: {
    'iceberg-table': honoured('namespace.table', 'Read one snapshot of this Iceberg table, in place of --export-dir. Columns are matched by name.', { fields: ['source.iceberg', 'source.iceberg.table'] }),
    'iceberg-partition': honoured('key=value,...', 'Read only the rows in which these partition fields have these values, such as create_time_day=2024-03-05. May be repeated.', { repeats: true, fields: ['source.iceberg.partition'] }),
  } },
} satisfies Record<string, FlagGroup>;
