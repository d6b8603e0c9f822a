import type { TableSize } from '../../databases/database';
import { MAX_PARALLELISM } from '../../job/control';
import { DecantError } from '../../job/errors';
import { type CheckedImportAllJob, parseImportAllJob } from '../../job/import-all-job';
import { type EarlierImport, type ImportAllPlan, MAX_TABLES, tableJob } from '../../job/import-all-steps';
import { parseImportJob } from '../../job/import-job';
import { expandRunDate } from '../../job/run-date';
import type { Access } from '../../lake/access';
import { destinationOf, openTarget } from '../../lake/registry';
import { chooseTables } from '../choose-tables';
import { hiddenNames } from '../personal-data';
import { sourceDatabase, withSource } from '../source';
import { checkDestination } from './plan';
import { claimDirectory, isRepeatable, isStillThere } from './publish';
import { checkSnapshot } from './snapshot-tables';

/** Below this, a second connection costs more to set up than it saves. */
const BYTES_PER_CONNECTION = 16 * 1024 * 1024;
const NAMED_TABLES = 10;

export async function checkImportAll(
  access: Access,
  input: unknown,
  nominalTime = Date.now(),
): Promise<CheckedImportAllJob> {
  const job = expandRunDate(parseImportAllJob(input), nominalTime);
  sourceDatabase(access, job);
  await checkDestination(access, job);
  return job;
}

export async function planTables(
  access: Access,
  job: CheckedImportAllJob,
  signal: AbortSignal,
): Promise<ImportAllPlan> {
  const { unmatched, ...plan } = await listTables(access, job, signal);
  if (unmatched.length > 0) throw unmatchedError(unmatched);
  if (job.source.consistent) await checkSnapshot(access, job, plan.tables.length, signal);
  return plan;
}

export function unmatchedError(entries: string[]): DecantError {
  const message = `\`source.tables\` matches no table with: ${entries.join(', ')}. Case matters. decant list-tables shows the names.`;
  return new DecantError('NotFound', message, 'source.tables');
}

/** A column that is listed under a misspelt or renamed table would arrive in the clear. */
function refuseUnknownTables({ source }: CheckedImportAllJob, tables: { name: string }[]): void {
  const lists = { 'source.excludeColumns': source.excludeColumns ?? [], 'source.mask': Object.keys(source.mask ?? {}) };
  for (const [field, entries] of Object.entries(lists)) {
    const unknown = entries.find((entry) => !tables.some(({ name }) => entry.startsWith(`${name}.`)));
    if (unknown === undefined) continue;
    const message = `\`${field}\` has ${unknown}, which starts with the name of no table. Write table.column, with the table in its exact case.`;
    throw new DecantError('NotFound', message, field);
  }
}

/** A partition is imported beside its parent, and both have the same rows. */
function refuseClearRelatives(job: CheckedImportAllJob, all: TableSize[], chosen: Set<string>): void {
  const hidden = hiddenNames(job.source);
  const hiddenIn = (table: string): string[] =>
    hidden.flatMap((entry) => (entry.startsWith(`${table}.`) ? entry.slice(table.length + 1).toLowerCase() : []));
  function check(table: string, relative: string): void {
    const column = hiddenIn(table).find((each) => !hiddenIn(relative).includes(each));
    if (column === undefined || !chosen.has(relative)) return;
    const message = `${relative} shares its rows with ${table}, so its ${column} would arrive in the clear. Hide ${relative}.${column} too, or leave the table out with \`source.exclude\`, which takes globs.`;
    throw new DecantError('Refused', message, 'source.exclude');
  }
  for (const { name, children = [] } of all) {
    for (const child of children) {
      check(name, child);
      check(child, name);
    }
  }
}

/** The tables that the job takes now, and the entries of `source.tables` that match none. */
export async function listTables(
  access: Access,
  job: CheckedImportAllJob,
  signal: AbortSignal,
): Promise<ImportAllPlan & { unmatched: string[] }> {
  const all = await withSource(access, job, signal, ({ catalog }) => catalog.surveyTables());
  const { chosen: names, unmatched } = chooseTables(
    all.map(({ name }) => name),
    job.source,
  );
  const matched = all.filter(({ name }) => names.has(name));
  const hidden = hiddenNames(job.source);
  // A view may show a hidden column under any name, so only its user can say that it is safe.
  const isReviewed = (name: string): boolean =>
    hidden.length === 0 || job.source.tables?.includes(name) || hidden.some((entry) => entry.startsWith(`${name}.`));
  const views = matched.filter(({ name, isView }) => isView && (job.incremental || !isReviewed(name)));
  const chosen = matched.filter((table) => !views.includes(table));
  if (chosen.length > MAX_TABLES) {
    const message = `The database has ${chosen.length} tables, and a run may have ${MAX_TABLES}. Use \`source.exclude\`.`;
    throw new DecantError('Refused', message, 'source.exclude');
  }

  refuseUnknownTables(job, all);
  refuseClearRelatives(job, all, names);
  chosen.sort(bySize);
  const { ignoresCase, service } = destinationOf(job);
  if (ignoresCase) refuseNamesakes(chosen, service?.name);

  const warnings = [];
  if (unmatched.exclude.length > 0)
    warnings.push(`\`source.exclude\` matches no table with: ${unmatched.exclude.join(', ')}. Case matters.`);
  const why = job.incremental
    ? 'have no log, and are not mirrored'
    : 'may show a masked or excluded column, and are left out unless `source.tables` names them';
  if (views.length > 0) warnings.push(`Views ${why}: ${nameSome(views.map(({ name }) => name))}.`);
  if (chosen.length === 0) warnings.push('There is no table to import. Check the database and the grants.');
  return {
    tables: chosen.map((entry) => ({ table: entry.name, quoted: entry.quoted, connections: connectionsFor(entry) })),
    estimatedRows: chosen.reduce((sum, { rows }) => sum + rows, 0),
    warnings,
    unmatched: unmatched.tables,
  };
}

export function nameSome(tables: string[]): string {
  return `${tables.toSorted().slice(0, NAMED_TABLES).join(', ')}${tables.length > NAMED_TABLES ? ' and more' : ''}`;
}

function refuseNamesakes(tables: TableSize[], destination = 'the destination'): void {
  const seen = new Map<string, string>();
  for (const { name } of tables) {
    const namesake = seen.get(name.toLowerCase());
    if (namesake !== undefined) {
      const message = `${namesake} and ${name} would be the same table in ${destination}. Leave one out with \`source.exclude\`.`;
      throw new DecantError('Refused', message, 'source.exclude');
    }
    seen.set(name.toLowerCase(), name);
  }
}

function connectionsFor({ bytes, canSplit }: TableSize): number {
  return canSplit ? Math.min(MAX_PARALLELISM, Math.ceil(bytes / BYTES_PER_CONNECTION) || 1) : 1;
}

/** The largest go first, so that no large table is left to run alone at the end. */
function bySize(a: TableSize, b: TableSize): number {
  return b.bytes - a.bytes || (a.name < b.name ? -1 : 1);
}

/** Whether an unfinished run has added a table's rows, and they are still there. */
export async function wasImported(
  access: Access,
  all: CheckedImportAllJob,
  { table, idPrefix, owner }: EarlierImport,
  signal: AbortSignal,
): Promise<boolean> {
  const job = parseImportJob(tableJob(all, table));
  if (job.destination.ifExists !== 'append' || isRepeatable(job)) return false;

  // A claim finishes a publish that was cut short, and fences out one that is still to come.
  const claim = await claimDirectory(access, { job, owner }, signal);
  const target = await openTarget(access, job, claim, signal);
  await target.journal.abort(owner, claim.number);
  const commit = await target.journal.lastCommit();
  if (!commit?.writer.workflowId.startsWith(idPrefix)) return false;

  return isStillThere(target, commit);
}
