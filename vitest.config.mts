import { execFileSync } from 'node:child_process';
import { readdirSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { defineConfig } from 'vitest/config';
import { neededServices, SECURE_SERVICES } from './test/support/needed-services.mts';
import { SlowestFirst } from './test/support/slowest-first.mts';

const EXPORTED =
  /^(\w+_URL|TEMPORAL_ADDRESS|HADOOP_CONF_DIR|AWS_\w+|PATH|KRB5_CONFIG|ETL_KEYTAB|NODE_(PATH|EXTRA_CA_CERTS))$/;
const globalSetup = 'test/support/set-up.mts';
const PLAIN = ['hdfs', 'hive', 'hbase', 's3'];
/** Types, SQL and privileges. All the rest on a second server would take CI near its half hour. */
const WHERE_SERVERS_DIFFER =
  '{e2e/tools,database/{round-trip,server-thread,import/{moving-rows,values,query,splits},export/{modes,privileges,round,typed-columns},incremental/window,proof/{consistent,one-version,verify}}}';

/** The addresses that `npm run services -- env` exports. Bash reads them, since they are quoted for it. */
function serviceEnvironment(database: string, cluster = PLAIN): Record<string, string> {
  const services = fileURLToPath(new URL('scripts/services/main.sh', import.meta.url));
  const script = 'set -e; exports=$("$@"); eval "$exports"; env -0';
  const output = execFileSync('bash', ['-c', script, 'bash', services, 'env', database, 'temporal', ...cluster]);
  const variables = output
    .toString()
    .split('\0')
    .map((variable) => variable.split(/=(.*)/s));
  return Object.fromEntries(variables.filter(([name]) => EXPORTED.test(name)));
}

function project(name: string, groupOrder: number, include: string[], env: Record<string, string>) {
  return {
    test: {
      name,
      include,
      env,
      sequence: { groupOrder },
      testTimeout: 300_000,
      hookTimeout: 300_000,
      expect: { poll: { timeout: 60_000 } },
      // More than the cores, since the crash tests mostly wait.
      maxWorkers: 4,
    },
  };
}

const { MYSQL_URL, DECANT_TEST_MYSQL } = process.env;

const plainFiles = readdirSync('test', { recursive: true })
  .map((name) => `test/${name}`)
  .filter((file) => file.endsWith('.test.ts') && !file.startsWith('test/secure/'));
const unitFiles = plainFiles.filter((file) => neededServices(file).length === 0);
const serviceFiles = plainFiles.filter((file) => !unitFiles.includes(file));

const projects = [
  // These are given no addresses, so one that uses a service after all fails.
  project('unit', 1, unitFiles, {}),
  // An exported MYSQL_URL takes MariaDB's place.
  project('services', 1, serviceFiles, {
    ...serviceEnvironment('mariadb'),
    ...(MYSQL_URL && { MYSQL_URL }),
  }),
];
if (DECANT_TEST_MYSQL) {
  const files = DECANT_TEST_MYSQL === 'all' ? '{database/**/*,e2e/{lake,tools,worker}}' : WHERE_SERVERS_DIFFER;
  const mysql = project('mysql', 1, [`test/${files}.test.ts`], serviceEnvironment('mysql'));
  projects.push({ test: { ...mysql.test, globalSetup } });
}
// A failover is felt by every test of that cluster, so its files take turns.
const secure = project(
  'secure',
  3,
  ['test/secure/*.test.ts'],
  serviceEnvironment('mariadb', [...PLAIN, ...SECURE_SERVICES]),
);
projects.push({ test: { ...secure.test, maxWorkers: 1, testTimeout: 600_000 } });

export default defineConfig({
  test: { projects, globalSetup, sequence: { sequencer: SlowestFirst } },
});
