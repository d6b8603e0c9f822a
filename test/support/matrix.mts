/** A server that takes the place of the usual one of its kind. Each is a vitest project. */
interface Server {
  name: string;
  /** By default, the one of that name. */
  services?: string[];
  /** The test files that `npm test` runs on it, as globs without `.test.ts`. */
  short?: string[];
  /** Those that `npm run test:compatibility` runs as well. */
  full?: string[];
  x86Only?: boolean;
  /** Of test/support/kinds.ts. By default, the one that its name starts with, or else MySQL and PostgreSQL. */
  kind?: string;
}

/** Types, SQL and privileges. */
const WHERE_DATABASES_DIFFER = [
  'e2e/tools',
  'database/mysql/{round-trip,server-thread,incremental/window}',
  'database/mysql/import/{moving-rows,values,query,splits}',
  'database/mysql/export/{modes,privileges,round,typed-columns}',
  'database/mysql/proof/{consistent,one-version}',
  'database/contract/{all-tables,export,splits,verify}',
];

const BRIDGED = ['database/contract/*', 'faults/simulation/simulation'];

const SERVERS: Server[] = [
  {
    name: 'mysql',
    short: [...WHERE_DATABASES_DIFFER, 'database/mysql/mirror/{binlog,binlog-server,values}', 'faults/export-cluster'],
    full: [
      'database/{contract,mysql}/**/*',
      'e2e/{lake,worker}',
      'faults/{export-parts,export-replica,failover,simulation/mirror}',
    ],
    x86Only: true,
  },
  // The files left out need invisible columns or a mirror's binlog, or start servers with the options of MySQL 8.
  {
    name: 'mysql-5.7',
    short: ['compatibility/mysql{,-5.7}'],
    full: ['database/{contract,mysql,mysql/!(mirror)}/!(invisible|back-off|repeated-hour)'],
    x86Only: true,
  },
  { name: 'mysql-9', full: ['compatibility/mysql', 'database/{contract,mysql}/**/*'], x86Only: true },
  {
    name: 'postgres',
    short: ['faults/{import-faults,export-crashes}'],
    full: [
      'faults/{import-crashes,import-control,import-command,incremental-crashes,export-control,export-races,export-related}',
    ],
  },
  ...['12', '18'].map((release) => ({
    name: `postgres-${release}`,
    full: ['database/{contract,postgres}/**/*'],
    x86Only: true,
  })),
  // Between them, their short lists have every contract file.
  {
    name: 'postgres-jdbc',
    kind: 'postgres-jdbc',
    services: ['postgres', 'h2'],
    short: ['database/contract/{import,incremental,export-parts}', 'faults/simulation/simulation'],
    full: [...BRIDGED, 'faults/{import,export}-crashes'],
  },
  {
    name: 'h2-oracle',
    kind: 'h2-oracle',
    services: ['h2'],
    short: ['database/contract/{export,verify}'],
    full: BRIDGED,
  },
  {
    name: 'h2-sqlserver',
    kind: 'h2-sqlserver',
    services: ['h2'],
    short: ['database/contract/{all-tables,delete-missing,splits,tools}'],
    full: BRIDGED,
  },
  { name: 'h2', kind: 'h2', full: BRIDGED },
  { name: 'h2-java-8', kind: 'h2-oracle', full: ['database/contract/*'], x86Only: true },
  { name: 'spark', services: ['iceberg'], full: ['compatibility/spark-*'] },
  { name: 's3-hive', full: ['compatibility/hive-on-s3'] },
  { name: 'hdfs-2.7', full: ['compatibility/hdfs'] },
  { name: 'hdfs-2.8', short: ['compatibility/hdfs'], full: ['lake/stores/contract'] },
  {
    name: 'hdfs-3.1',
    services: ['hdfs-3.1', 'knox', 'old-httpfs'],
    full: ['compatibility/hdfs{,-gateways}', 'lake/stores/contract'],
  },
  { name: 'hbase-1.2', services: ['old-hbase'], full: ['lake/hbase/{connector,import,export}'], x86Only: true },
  { name: 'hive-2.3-auth', short: ['compatibility/hive'], full: ['compatibility/hive-full'] },
  { name: 'hive-3.1', short: ['compatibility/hive'], full: ['compatibility/hive-full', 'lake/hive/{faults,mirror}'] },
  ...['2.1', '2.1-auth', '2.3', '3.1-auth', '4.0-auth'].map((kind) => ({
    name: `hive-${kind}`,
    full: ['compatibility/hive{,-full}'],
  })),
];

/** What `DECANT_TEST_MATRIX` asks for: `short`, `all`, or by default nothing. */
export function chosenServers(): { name: string; services: string[]; files: string[]; env: object }[] {
  const extent = process.env.DECANT_TEST_MATRIX;
  return SERVERS.filter(({ x86Only }) => extent && (!x86Only || process.arch === 'x64'))
    .map(({ name, kind, services = [name], short = [], full = [] }) => ({
      name,
      env: {
        DECANT_TEST_DATABASE: kind ?? /^(mysql|postgres)/.exec(name)?.[0] ?? 'mysql postgres',
        // One seed, unless more are asked for.
        ...(extent === 'short' && { SIMULATION_SEED: process.env.SIMULATION_SEED ?? '1' }),
      },
      services,
      files: extent === 'all' ? [...short, ...full] : short,
    }))
    .filter(({ files }) => files.length > 0);
}
