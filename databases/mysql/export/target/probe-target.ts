import type { Column } from '../../../../job/columns';
import { DecantError } from '../../../../job/errors';
import type { ExportDestination, TargetTable } from '../../../../job/export-steps';
import { blame, parenthesise } from '../../../statements';
import { ServerError } from '../../errors';
import type { Session } from '../../session';
import { quoteName } from '../../sql';
import { previousTableOf } from '../names';
import { type DeclaredColumn, findColumn, invisibleData, readColumns, readParameters } from './columns';
import { chooseMethod } from './method';
import { readTable, type Table, tableExists } from './table';

/** The names that the input gives its fields. */
export interface FieldNames {
  names: string[];
  /** A header has no fields but the columns'. With the rest, other fields are left out. */
  origin: 'header' | 'schema' | 'hive';
  /** For each column, the name of the field that holds it. */
  match(columns: string[]): (string | undefined)[];
}

/** What can be learnt of an input that does not name its fields. */
export interface FieldPositions {
  /** The columns that the import which wrote it recorded, in their order. */
  recorded?: string[];
  /** A file that another program has written since. */
  findEdited(): Promise<string | undefined>;
  /** How many of these columns its records have fields for. */
  count(columns: Column[]): Promise<number>;
}

export interface ProbedTarget {
  target: TargetTable;
  warnings: string[];
}

/** Finds where each field goes and how the rows will be published. It changes nothing. */
export async function probeTarget(
  session: Session,
  destination: ExportDestination,
  fields?: FieldNames | FieldPositions,
): Promise<ProbedTarget> {
  const { mode, where } = destination;
  const name = targetName(destination);
  const warnings: string[] = [];
  const table = mode === 'call' ? undefined : await readTable(session, name, 'destination.table');
  const method = await chooseMethod(session, destination, table, warnings);
  const declared = table?.columns ?? (await readDeclared(session, destination));
  const chosen = await chooseColumns(destination, declared, fields, warnings);

  // An update needs no whole rows, and a trigger may supply what is missing.
  const missing = declared.find((each) => each.required && !chosen.includes(each));
  if (missing && !destination.key && !table?.hasTriggers) {
    throw invalid('columns', `${name} needs a value for ${missing.column.name}, and the input has no field for it.`);
  }
  if (where) {
    await blame(
      'destination.where',
      session.query(`SELECT 1 FROM ${quoteName(name)} WHERE ${parenthesise(where)} LIMIT 0`),
    );
  }
  if ((mode === 'replace' || where) && !destination.columns) {
    for (const each of invisibleData(declared)) {
      if (!chosen.includes(each)) await refuseWipe(session, destination, each.column.name);
    }
  }
  const isComputed = (each: DeclaredColumn): boolean =>
    each.column.generated || !(each.autoIncrement || chosen.includes(each));
  const match = table && destination.key && chooseMatch(destination, table, chosen, warnings);
  const named = destination.key?.map((column) => findColumn(chosen, column));
  const widens = (each: DeclaredColumn): boolean | undefined =>
    match?.columns.includes(each.column.name) && !named?.includes(each);
  const target: TargetTable = {
    name,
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
    computes: !table || table.hasTriggers || where !== undefined || declared.some(isComputed),
  };
  if (match?.indexed === false) {
    const index = `CREATE INDEX by_key ON ${quoteName(name)} (${match.columns.map(quoteName).join(', ')})`;
    const lack = 'No index finds rows by `destination.key`';
    if (destination.commitEvery) {
      const message = `${lack}, so each part of \`destination.commitEvery\` would scan and lock all of ${name}. Add one: ${index}`;
      throw new DecantError('Refused', message, 'destination.commitEvery');
    }
    if (method === 'direct') warnings.push(`${lack}, so each line scans the table. This would help: ${index}`);
  }
  const previous = previousTableOf(name);
  if (mode === 'replace' && !destination.keepPrevious && (await tableExists(session, previous))) {
    warnings.push(`${previous} was kept by an earlier export, and a rollback would bring those older rows back.`);
  }
  return { target, warnings };
}

export function readDeclared(session: Session, destination: ExportDestination): Promise<DeclaredColumn[]> {
  const name = targetName(destination);
  return destination.procedure ? readParameters(session, name) : blame('destination.table', readColumns(session, name));
}

export function targetName({ table, procedure }: ExportDestination): string {
  return (table ?? procedure) as string;
}

async function chooseColumns(
  destination: ExportDestination,
  declared: DeclaredColumn[],
  fields: FieldNames | FieldPositions | undefined,
  warnings: string[],
): Promise<DeclaredColumn[]> {
  const name = targetName(destination);
  const listed = destination.columns && findAll('columns', destination.columns, declared, `${name} has no column`);
  const chosen =
    fields && 'names' in fields
      ? chooseByName(destination, listed ?? declared, fields, warnings)
      : (listed ?? (await chooseByPosition(declared, fields)));
  if (chosen.every(({ column }) => column.generated)) {
    throw invalid('columns', `The input has no field for a column of ${name} that can be written.`);
  }
  return chosen;
}

async function chooseByPosition(declared: DeclaredColumn[], fields?: FieldPositions): Promise<DeclaredColumn[]> {
  const visible = declared.filter(({ invisible }) => !invisible);
  // An import puts invisible and newly added columns last, wherever the table has them.
  const recorded = fields?.recorded?.map((name) => findColumn(declared, name));
  if (recorded?.every((each) => each !== undefined) && visible.every((each) => recorded.includes(each))) {
    const edited = visible.some((each, index) => each !== recorded[index]) && (await fields?.findEdited());
    if (!edited) return recorded;
    throw invalid(
      'columns',
      `An import wrote the fields as ${fields?.recorded}, which is not the table's order, and ${edited} has been ` +
        'written since. List the columns in the order of the files.',
    );
  }

  const all = [...visible, ...invisibleData(declared)];
  if (!fields || all.length === visible.length) return visible;
  const chosen = all.slice(0, Math.max(visible.length, await fields.count(all.map(({ column }) => column))));
  if (declared.filter((each) => chosen.includes(each)).every((each, index) => each === chosen[index])) return chosen;
  const names = chosen.map(({ column }) => column.name);
  throw new DecantError(
    'InvalidJob',
    'The input has fields for invisible columns, and nothing shows where they stand. List the fields in ' +
      `\`destination.columns\`. An import writes them as ${names}.`,
    'destination.columns',
  );
}

/** Whoever wrote the input may not know of an invisible column, so only `destination.columns` can give it up. */
async function refuseWipe(session: Session, { table, where }: ExportDestination, column: string): Promise<void> {
  const rows = `SELECT 1 FROM ${quoteName(table as string)} WHERE ${parenthesise(where ?? 'TRUE')}`;
  const name = quoteName(column);
  const found = await session
    .query(`${rows} AND NOT (${name} <=> DEFAULT(${name})) LIMIT 1`)
    .catch((error: unknown) => {
      // It has no constant default, so every row has a value of its own.
      if (error instanceof ServerError && error.code === 'BadSql') return session.query(`${rows} LIMIT 1`);
      throw error;
    });
  if (found.length === 0) return;
  throw new DecantError(
    'Refused',
    `The input has no field for ${column}, an invisible column of ${table}, so replacing the rows would wipe its ` +
      'values. Add it to the input, or give it up by listing the other columns in `destination.columns`.',
    'destination.columns',
  );
}

function chooseByName(
  destination: ExportDestination,
  wanted: DeclaredColumn[],
  { names, origin, match }: FieldNames,
  warnings: string[],
): DeclaredColumn[] {
  const name = targetName(destination);
  const isListed = destination.columns !== undefined;
  if (origin === 'header' && isListed) return wanted;
  const matched = match(wanted.map(({ column }) => column.name));
  // Files may spell one field in different cases.
  const used = new Set(matched.map((field) => field?.toLowerCase()));
  const extras = isListed ? '' : names.filter((field) => field && !used.has(field.toLowerCase())).join(', ');
  if (origin === 'header')
    checkHeader(
      name,
      names,
      extras,
      wanted.filter((_, index) => matched[index] === undefined),
      warnings,
    );
  if (extras) warnings.push(`These fields are no columns of ${name}, and are left out: ${extras}.`);

  // HCatalog makes no exception for an auto-increment column.
  const isSpare = ({ column, invisible, autoIncrement }: DeclaredColumn): boolean | undefined =>
    !isListed && (column.generated || invisible || (autoIncrement && origin !== 'hive'));
  const lacking = wanted.filter((each, index) => matched[index] === undefined && !isSpare(each));
  if (lacking.length > 0) {
    const message =
      `The input has no field for ${lacking.map(({ column }) => column.name).join(', ')} of ${name}. List the ` +
      `columns to export in \`destination.columns\`. The input's fields are: ${names.join(', ')}.`;
    throw new DecantError('InvalidJob', message, 'destination.columns');
  }
  return wanted.filter((_, index) => matched[index] !== undefined);
}

function checkHeader(
  table: string,
  names: string[],
  extras: string,
  absent: DeclaredColumn[],
  warnings: string[],
): void {
  if (extras && extras === names.filter(Boolean).join(', ')) {
    const message = `The first line names no column of ${table}: ${extras}. If that is a title, remove the lines above the header. If it is a row, leave out \`format.header\`.`;
    throw new DecantError('InvalidJob', message, 'format.header');
  }
  if (extras) throw invalid('columns', `The input has fields that are no columns of ${table}: ${extras}.`);
  if (!names.includes('')) return;
  const unnamed = "A field of the header has no name, as pandas' index has none";
  const lacking = absent.find(({ column, invisible }) => !column.generated && !invisible)?.column.name;
  if (lacking === undefined) {
    warnings.push(`${unnamed}, and is left out.`);
    return;
  }
  const message = `${unnamed}. If it holds ${lacking}, name it so. If not, list the columns to export in \`destination.columns\`.`;
  throw new DecantError('InvalidJob', message, 'destination.columns');
}

function chooseMatch(
  { key = [], mode }: ExportDestination,
  table: Table,
  chosen: DeclaredColumn[],
  warnings: string[],
): TargetTable['match'] {
  const written = chosen.filter(({ column }) => !column.generated);
  let columns = findAll('key', key, written, 'The export writes no column').map(({ column }) => column.name);
  if (mode === 'update' && columns.length === written.length) {
    throw invalid('key', 'Every exported column is part of the key, so there is nothing to update.');
  }
  const within = (some: string[], all: string[]): boolean => some.every((name) => all.includes(name));
  const uniqueKeys = table.indexes.filter(({ unique }) => unique);
  const isUnique = uniqueKeys.some((index) => within(index.columns, columns));

  // MySQL's own upsert goes by the unique key whatever is named, and part of one would merge rows that it keeps apart.
  const wider = uniqueKeys.find(
    (index) => within(columns, index.columns) && index.columns.every((name) => findColumn(written, name)),
  );
  if (mode === 'upsert' && !isUnique && wider) {
    columns = wider.columns;
    warnings.push(
      `\`destination.key\` is part of a unique key, so rows are matched by all of it: ${columns.join(', ')}.`,
    );
  }
  const leads = table.indexes.some((index) => within(columns, index.columns.slice(0, columns.length)));
  return { columns, indexed: isUnique || leads };
}

function findAll(field: string, names: string[], among: DeclaredColumn[], absence: string): DeclaredColumn[] {
  const found = new Set<DeclaredColumn>();
  for (const name of names) {
    const column = findColumn(among, name);
    if (!column || found.has(column)) throw invalid(field, column ? `${name} is named twice.` : `${absence} ${name}.`);
    found.add(column);
  }
  return [...found];
}

function invalid(field: string, problem: string): DecantError {
  return new DecantError('InvalidJob', `${problem} Check \`destination.${field}\`.`, `destination.${field}`);
}
