import { type FlagGroup, honoured, ignored, SWITCH } from './flag';

const fields = (name: string): { fields: string[] } => ({
  fields: [`destination.hbase.${name}`, `source.hbase.${name}`],
});

/** The groups of the flag table that name an HBase table. */
// biome-ignore format: one flag to a line
export const HBASE_GROUPS = {
  hbase: { title: 'HBase', flags: {
    'hbase-url': honoured('url', "HBase's REST gateway, as http://host:8080. DECANT_HBASE_URL by default."),
    'hbase-table': honoured('name', 'An HBase table, in place of files. Needs --column-family.', fields('table')),
    'column-family': honoured('name', 'The family that has a cell for each column.', fields('family')),
    'hbase-row-key': honoured('a,b', 'The columns whose values, joined by _, are the row key. The whole primary key by default.', fields('rowKey')),
  } },
  hbaseImport: { title: 'Writing to HBase', flags: {
    'hbase-create-table': honoured(SWITCH, 'Create the table or the family, if it is missing.', { fields: ['destination.hbase.create', 'destination.hbase.create: true'] }),
    'hbase-bulkload': ignored(SWITCH, 'Rows always go through the gateway.'),
  } },
} satisfies Record<string, FlagGroup>;
