import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { createWriteStream, readFileSync } from 'node:fs';

export const { hostname: HOST, port: PORT } = new URL((process.env.MYSQL_URL as string).replace('jdbc:', ''));

/** What a careful user gives Connector/J. Without the last, it sends a batch one row at a time. */
const URL_OPTIONS = 'useSSL=false&characterEncoding=UTF-8&rewriteBatchedStatements=true';

const CLIENT_FLAGS = [
  '--no-defaults',
  `--host=${HOST}`,
  '--user=root',
  '--skip-ssl',
  '--default-character-set=utf8mb4',
  '--max-allowed-packet=1G',
  '--skip-column-names',
];

function sql(statements: string, port: string | number = PORT, ...database: string[]): string {
  return execFileSync('mariadb', [...CLIENT_FLAGS, `--port=${port}`, ...database], {
    input: statements,
    encoding: 'utf8',
  }).trim();
}

export const serverVersion = (): string => sql('SELECT VERSION()');
export const serverProcessId = (): number => Number(readFileSync(sql('SELECT @@pid_file'), 'utf8'));

/** One of the benchmark's databases, which are kept for later runs. */
export class Database {
  readonly name: string;
  readonly url: string;

  constructor(
    suffix: string | number,
    readonly port: string | number = PORT,
  ) {
    this.name = `decant_bench_${suffix}`;
    this.url = `jdbc:mysql://${HOST}:${port}/${this.name}?${URL_OPTIONS}`;
    sql(`CREATE DATABASE IF NOT EXISTS ${this.name} CHARACTER SET utf8mb4`, port);
  }

  sql(statements: string): string {
    return sql(statements, this.port, this.name);
  }

  /** The `mariadb` client's command line. */
  client(...flags: string[]): string[] {
    return ['mariadb', ...CLIENT_FLAGS, `--port=${this.port}`, ...flags, this.name];
  }

  /** Writes a query's rows to a file, as the client prints them. */
  async dump(query: string, file: string, ...flags: string[]): Promise<void> {
    const output = createWriteStream(file);
    await once(output, 'open');
    const [program, ...args] = this.client('--quick', ...flags, '--execute', query);
    const [status] = await once(spawn(program as string, args, { stdio: ['ignore', output, 'inherit'] }), 'close');
    output.close();
    if (status !== 0) throw new Error(`Could not write ${file}.`);
  }

  /** Runs the statements unless `table`, which they make last, is there. */
  makeOnce(table: string, statements: string): void {
    if (this.sql(`SHOW TABLES LIKE '${table}'`)) return;
    console.error(`Filling ${this.name}.`);
    this.sql(statements);
  }
}
