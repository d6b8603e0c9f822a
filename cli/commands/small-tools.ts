// The tools that need no workflow: the listings, eval, rollback and create-hive-table.

import type { ResultPart } from '../../databases/database';
import { driverOf, withConnection } from '../../databases/drivers';
import { messageOf } from '../../job/errors';
import { parseImportJob } from '../../job/import-job';
import { reword, withFacts } from '../command-error';
import { interruption } from '../exit';
import { nameFlags, type ToolName } from '../flags/tools';
import { log } from '../output/log';
import { accessOf, ownWorkerConfig, requireHive } from '../run/own-worker';
import { withNameHint } from '../translate/connector';
import { parseCreateHiveTableLine } from '../translate/import-line';
import { serverLogin } from '../translate/login';
import { withRunDate } from '../translate/shared-flags';
import { type ListingTool, parseEvalLine, parseListingLine, parseRollbackLine } from '../translate/transfer-line';

export async function runListing(tool: ListingTool, args: string[]): Promise<void> {
  const line = parseListingLine(tool, args);
  for (const warning of line.warnings) log('WARN', warning);
  const names = await withConnection(await serverLogin(line), line.job, interruption(), ({ catalog }) =>
    tool === 'list-tables' ? catalog.listTables() : catalog.listDatabases(),
  );
  process.stdout.write(names.map((name) => `${name}\n`).join(''));
}

/** For work that leaves no record of having been done. Once it has called `begin`, a second try might do it twice. */
async function retriedOnlyBefore<T>(work: (begin: () => void) => Promise<T>): Promise<T> {
  let hasBegun = false;
  const begin = (): void => {
    hasBegun = true;
  };
  return work(begin).catch((error: unknown) => {
    throw hasBegun ? withFacts(error, { retryable: false }) : error;
  });
}

const CHUNK_CHARACTERS = 64 * 1024;
const MAX_WIDTH = 20;

export async function runEval(args: string[]): Promise<void> {
  const line = parseEvalLine(args);
  for (const warning of line.warnings) log('WARN', warning);

  const login = await serverLogin(line);
  const printer = new ResultPrinter();
  const changed = await retriedOnlyBefore((begin) =>
    driverOf(login).runStatement(login, line.job, interruption(), (part) => printer.print(part), begin),
  );
  if (printer.hasResult) await printer.end();
  // Sqoop's own words, which scripts look for.
  else log('INFO', `${changed} row(s) updated.`);
}

/** Prints results in the layout of `sqoop eval`, which scripts cut up. Widths come from the types, so rows can stream. */
class ResultPrinter {
  #widths: number[] = [];
  #rule = '';
  #unwritten = '';

  get hasResult(): boolean {
    return this.#rule !== '';
  }

  async print(part: ResultPart): Promise<void> {
    if ('headings' in part) {
      this.#unwritten += this.#rule;
      this.#widths = part.headings.map(({ width }) => Math.min(width, MAX_WIDTH));
      this.#rule = `${'-'.repeat(this.#widths.reduce((sum, width) => sum + width + 3, 1))}\n`;
      this.#unwritten += this.#rule + this.#line(part.headings.map(({ name }) => name)) + this.#rule;
    } else this.#unwritten += this.#line(part.cells);
    if (this.#unwritten.length >= CHUNK_CHARACTERS) await this.#flush();
  }

  end(): Promise<void> {
    this.#unwritten += this.#rule;
    return this.#flush();
  }

  #line(cells: (string | null)[]): string {
    return `| ${cells.map((cell, i) => `${(cell ?? '(null)').padEnd(this.#widths[i] as number)} | `).join('')}\n`;
  }

  /** Waits for a slow reader, and not for one that has left. */
  async #flush(): Promise<void> {
    await new Promise((resolve) => process.stdout.write(this.#unwritten, resolve));
    this.#unwritten = '';
  }
}

export async function runRollback(args: string[]): Promise<void> {
  let tool: ToolName = 'export';
  try {
    const line = parseRollbackLine(args);
    const { allowReadOnly, ...target } = line.job;
    if ('tables' in target) tool = 'export-all-tables';
    const warn = (notice: string): void => log('WARN', notice);
    line.warnings.forEach(warn);
    const { rollBack } = await import('../../transfer/export/publish.js');
    const { rollBackRelated } = await import('../../transfer/export/publish-related.js');
    const login = { ...(await serverLogin(line)), allowReadOnly };
    await retriedOnlyBefore((begin) =>
      'tables' in target
        ? rollBackRelated(login, target, interruption(), warn, begin)
        : rollBack(login, target, interruption(), warn, begin),
    );
    log('INFO', `Rolled back ${'tables' in target ? target.tables.join(', ') : target.table}.`);
  } catch (error) {
    // The table is at fault in an export's terms, so an export's flags are the ones to name.
    throw reword(error, `Rollback failed: ${nameFlags(messageOf(error), tool)}`);
  }
}

export async function runCreateHiveTable(args: string[]): Promise<void> {
  const line = withRunDate(parseCreateHiveTableLine(args));
  for (const warning of line.warnings) log('WARN', warning);
  try {
    const config = { ...(await ownWorkerConfig(line.login, [], line.hadoop)), hive: requireHive(line.hive) };
    const { createImportTable } = await import('../../transfer/import/plan.js');
    const access = await accessOf({ config, hadoop: line.hadoop });
    const { table, created } = await createImportTable(access, parseImportJob(line.job), interruption());
    log('INFO', created ? `Created ${table}.` : `${table} already exists, and is unchanged.`);
  } catch (error) {
    const message = nameFlags(messageOf(error), 'import');
    throw reword(error, `Create failed: ${withNameHint(message, line.login, line.job.source.table)}`);
  }
}
