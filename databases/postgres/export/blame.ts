// Finds the staged row behind a statement that failed.
import { DecantError } from '../../../job/errors';
import { writtenNames } from '../../../job/export-steps';
import { badRow, describeValues, Rejection } from '../../shared/bad-rows';
import type { StagedRows } from '../../shared/staged-rows';
import { POSITION } from '../../shared/work-tables';
import { quoteName, quoteText } from '../sql';
import { FOREIGN_KEY_VIOLATION, type PostgresWriterSession, type RowFault, UNIQUE_VIOLATION } from './writer-session';

/** Some staged rows, as the clauses of a statement in which they go by the alias `s`. */
export interface Chunk {
  table: string;
  condition: string;
  rows: number;
}

export function asChunk({ table, condition }: StagedRows, rows: number): Chunk {
  return { table: `${table} s`, condition, rows };
}

/** Fails at the first staged row that passes `test`, after skipping so many, if there is one. */
export async function refuseFirst(
  session: PostgresWriterSession,
  staged: StagedRows,
  test: string,
  fault: RowFault,
  skipped = 0,
): Promise<void> {
  const { target, numbered } = staged;
  const shown = numbered ? POSITION : staged.namingColumns().map(quoteName);
  const [row] = await session.query(`SELECT ${shown} ${firstRow(staged, test, skipped)}`);
  if (!row) return;
  const { reason } = session.note(fault);
  if (numbered) throw await staged.blamePosition(row[POSITION] as string, reason);
  throw badRow(session, target, `The row with ${describeValues(row)}`, reason);
}

/** Fails at the first staged row that passes `test`, after skipping so many, for repeating the unique key `columns`. */
export async function refuseDuplicate(
  session: PostgresWriterSession,
  staged: StagedRows,
  test: string,
  columns: string[],
  skipped = 0,
): Promise<void> {
  const [row] = await session.query(`SELECT ${keyOf(columns)} AS key ${firstRow(staged, test, skipped)}`);
  if (!row) return;
  const reason = `duplicate key value violates a unique constraint. Key (${columns.join(', ')})=(${row.key}) already exists`;
  await refuseFirst(session, staged, test, { reason, columns }, skipped);
}

function firstRow({ table, condition, numbered }: StagedRows, test: string, skipped: number): string {
  return `FROM ${table} s WHERE ${condition} AND ${test} ${numbered ? `ORDER BY s.${POSITION}` : ''} LIMIT 1 OFFSET ${skipped}`;
}

/** As the server's messages show it. */
function keyOf(columns: string[]): string {
  return `concat_ws(', ', ${columns.map((name) => `s.${quoteName(name)}`)})`;
}

/** Blames the row that has the key in the server's message, or else no row. */
export async function refuseByKey(session: PostgresWriterSession, staged: StagedRows, fault: RowFault): Promise<never> {
  const { columns, fields } = fault;
  const values = /\)=\((.*?)\)(?: conflicts with .*|[^)]*)$/s.exec(fields?.detail ?? '')?.[1];
  const written = writtenNames(staged.target);
  if (values !== undefined && columns.length > 0 && columns.every((name) => written.includes(name))) {
    const hasKey = `${keyOf(columns)} = ${quoteText(values)}`;
    if (fields?.code === UNIQUE_VIOLATION) await refuseFirst(session, staged, hasKey, fault, 1);
    await refuseFirst(session, staged, hasKey, fault);
  }
  const reason = fault.reason.replace(/\.$/, '');
  throw new DecantError('BadValue', `${staged.target.name}: ${reason}. Correct the input or the table, and run again.`);
}

/** Of several tables, the one that the server's message names. */
export function blamedOf<Table extends { staged: StagedRows }>(
  tables: Table[],
  { fields }: RowFault,
): Table | undefined {
  return tables.length === 1 ? tables[0] : tables.find(({ staged }) => staged.target.name === fields?.table);
}

/** As `refuseByKey`, for a statement that changed several tables. */
export async function refuseByKeyIn(
  tables: { session: PostgresWriterSession; staged: StagedRows }[],
  fault: RowFault,
): Promise<never> {
  const blamed = blamedOf(tables, fault);
  if (blamed) return refuseByKey(blamed.session, blamed.staged, fault);
  throw new DecantError(
    'BadValue',
    `${fault.reason.replace(/\.$/, '')}. Correct the input or the tables, and run again.`,
  );
}

/**
 * Runs a statement once for all `count` rows, since each more could cost a scan of the target. If the server objects,
 * it goes on by halves in the order of the lines, where a line may free a unique value for a later one.
 */
export async function applyInOrder(
  session: PostgresWriterSession,
  staged: StagedRows,
  count: number,
  statement: (chunk: Chunk) => Promise<void>,
): Promise<void> {
  const fault = await session.findFault(() => statement(asChunk(staged, count)));
  if (!fault) return;
  // Half of the rows would lack the parents that the other half holds.
  if (fault.fields?.code === FOREIGN_KEY_VIOLATION && fault.fields.detail?.includes(')=(')) {
    await refuseByKey(session, staged, fault);
  }
  if (!staged.numbered) {
    await staged.apply(count, statement);
    return;
  }
  if (staged.writer.destination.commitEvery === undefined) {
    await session.write(`CREATE INDEX ON ${staged.table} (${POSITION})`);
  }

  async function applyHalves(rows: StagedRows, total: number, whole: RowFault): Promise<void> {
    if (total <= 1) {
      await refuseFirst(session, rows, 'TRUE', whole);
      throw lostStagedRows(staged);
    }
    const first = await rows.first(Math.floor(total / 2));
    const second = await rows.after(first.last).first(total - first.count);
    if (first.count + second.count < total) throw lostStagedRows(staged);
    for (const half of [first, second]) {
      const found = await session.findFault(() => statement(asChunk(half.part, half.count)));
      if (!found) continue;
      const isOtherFault = found.fields?.code === FOREIGN_KEY_VIOLATION && whole.fields?.code !== FOREIGN_KEY_VIOLATION;
      if (isOtherFault) skippedFor ??= whole;
      else await applyHalves(half.part, half.count, found);
    }
  }
  let skippedFor: RowFault | undefined;
  await applyHalves(staged, count, fault);
  if (skippedFor) await refuseByKey(session, staged, skippedFor);
}

function lostStagedRows({ target }: StagedRows): DecantError {
  const message = `Rows that were staged for ${target.name} are gone, as after a crash of the server. Run the export again.`;
  return new DecantError('Refused', message);
}

export function swallowed(table: string): Rejection {
  return new Rejection(`A trigger or rule of ${table} left the row out, or a view does not show it`);
}
