import { blame, enclose } from '../../databases/statements';
import type { TableWriter } from '../../databases/table-writer';
import { DecantError } from '../../job/errors';
import type { ExportMethod } from '../../job/export-result';
import type { TargetTable } from '../../job/export-steps';
import {
  type DeclaredColumn,
  type FieldNames,
  type FieldPositions,
  findColumn,
  type ProbedTarget,
  type TargetProbe,
  targetName,
} from '../../job/export-target';
import { chooseColumns, chooseMatch, invalidDestination } from './match-columns';

export function targetProbe(writer: TableWriter): TargetProbe {
  return { readColumns: () => writer.target.readColumns(), probe: (fields) => probeTarget(writer, fields) };
}

/** Finds where each field goes and how the rows will be published. It changes nothing. */
async function probeTarget(writer: TableWriter, fields?: FieldNames | FieldPositions): Promise<ProbedTarget> {
  const { destination } = writer;
  const warnings: string[] = [];
  const table = destination.mode === 'call' ? undefined : await writer.target.inspect(warnings);
  const method = table?.willSwap ? 'swap' : await chooseMethod(writer, warnings);
  const declared = table?.columns ?? (await writer.target.readColumns());
  const chosen = await chooseColumns(destination, declared, fields, warnings);
  await checkSlice(writer);
  await checkLeftOut(
    writer,
    declared.filter((each) => !chosen.includes(each)),
    table?.hasTriggers,
  );

  const isComputed = (each: DeclaredColumn): boolean =>
    each.column.generated || !(each.autoIncrement || chosen.includes(each));
  const match = table && destination.key && chooseMatch(destination, table.indexes, chosen, warnings);
  const named = destination.key?.map((column) => findColumn(chosen, column));
  const widens = (each: DeclaredColumn): boolean | undefined =>
    match?.columns.includes(each.column.name) && !named?.includes(each);
  const target: TargetTable = {
    name: targetName(destination),
    columns: chosen.map((each) => (widens(each) ? { ...each.column, widensKey: true } : each.column)),
    method,
    transactional: table?.transactional ?? true,
    uniqueKeys: table?.indexes.filter(({ unique }) => unique) ?? [],
    counter: declared.find(({ autoIncrement }) => autoIncrement)?.column.name,
    match,
    parameters: table ? undefined : declared.map(({ column }) => column.name),
    round: destination.round,
    zoneIsChosen: destination.timeZone !== undefined,
    digest: table?.digest,
    computes: !table || table.hasTriggers || destination.where !== undefined || declared.some(isComputed),
  };
  if (match?.indexed === false) checkScans(writer, target, match.columns, warnings);
  return { target, warnings };
}

/** The target, with the rules by which its times are converted. */
export async function withZones(writer: TableWriter, target: TargetTable): Promise<TargetTable> {
  if (!target.columns.some(({ kind }) => kind === 'timestamp' || kind === 'datetime')) return target;
  const own = await writer.target.readZoneRules();
  if (target.inputZone === undefined) return { ...target, zones: { input: own } };
  const input = await blame('destination.timeZone', writer.target.readZoneRules(target.inputZone));
  return { ...target, zones: { input, session: own } };
}

/** For an export that does not swap. */
async function chooseMethod({ destination, target }: TableWriter, warnings: string[]): Promise<ExportMethod> {
  if (destination.keepPrevious) {
    const message =
      '`destination.keepPrevious` needs a swap of tables, and in this database a swap would leave views and grants ' +
      'with the old table. Leave it out, and copy the table first.';
    throw new DecantError('Refused', message, 'destination.keepPrevious');
  }
  const obstacle = await target.whyNoLedger();
  if (!obstacle) return 'transaction';
  const { reason, remedy } = obstacle;
  if (destination.commitEvery) {
    const message = `\`destination.commitEvery\` needs a staging table and a ledger, and ${reason}. ${remedy}, or leave it out.`;
    throw new DecantError('AccessDenied', message, 'destination.commitEvery');
  }
  warnings.push(
    `${reason.charAt(0).toUpperCase()}${reason.slice(1)}, so the export runs as one transaction on one connection, and starts over if it is interrupted.`,
  );
  return 'direct';
}

/** Has the server judge `destination.where` before any row is loaded. */
async function checkSlice({ destination, session, sql }: TableWriter): Promise<void> {
  if (!destination.where) return;
  const slice = `${sql.quoteTable(targetName(destination))} WHERE ${enclose(sql, destination.where, 'destination.where')}`;
  await blame('destination.where', session.query(`SELECT 1 FROM ${slice} LIMIT 0`));
}

/** Refuses an input that has no field for a column that needs one. */
async function checkLeftOut(writer: TableWriter, leftOut: DeclaredColumn[], hasTriggers?: boolean): Promise<void> {
  const { mode, where, key, columns } = writer.destination;
  const table = targetName(writer.destination);
  // An update needs no whole rows, and a trigger may supply what is missing.
  const missing = leftOut.find(({ required }) => required)?.column.name;
  if (missing && !key && !hasTriggers) {
    throw invalidDestination('columns', `${table} needs a value for ${missing}, and the input has no field for it.`);
  }
  // Whoever wrote the input may not know of an invisible column, so only `destination.columns` can give it up.
  if (columns || !(mode === 'replace' || where)) return;
  for (const { column, hidesData } of leftOut) {
    if (!hidesData || !(await writer.target.hasOwnValues?.(column.name))) continue;
    throw new DecantError(
      'Refused',
      `The input has no field for ${column.name}, an invisible column of ${table}, so replacing the rows would wipe its ` +
        'values. Add it to the input, or give it up by listing the other columns in `destination.columns`.',
      'destination.columns',
    );
  }
}

/** For a key that no index finds: one scan of the table is acceptable, but not one for each part or line. */
function checkScans(
  { destination, sql, changes }: TableWriter,
  target: TargetTable,
  key: string[],
  warnings: string[],
): void {
  const index = `CREATE INDEX by_key ON ${sql.quoteTable(target.name)} (${key.map(sql.quoteName).join(', ')})`;
  const lack = 'No index finds rows by `destination.key`';
  if (destination.commitEvery) {
    const message = `${lack}, so each part of \`destination.commitEvery\` would scan and lock all of ${target.name}. Add one: ${index}`;
    throw new DecantError('Refused', message, 'destination.commitEvery');
  }
  if (target.method === 'direct' && changes.directlyByLine)
    warnings.push(`${lack}, so each line scans the table. This would help: ${index}`);
}
