import { widerType } from '../../formats/typed/common-schema';
import { CREATED_BY, TEXT_SERDE } from './client/ddl';
import { storedAs } from './client/storage';
import type { TableDefinition } from './client/table';
import { sameName } from './match-columns';
import { type FilledColumn, type HiveLoad, hiveTypeOf, storedTypeOfHive } from './table-plan';

const MAX_CHARACTERS = { char: 255, varchar: 65_535 };
/** Pairs of types that are not alike, and that every metastore accepts all the same. */
const CONVERTIBLE = /^(?!boolean|binary).* string$|^(\w*int|decimal.*) (float|double)$/;

export interface Retyping {
  table: TableDefinition;
  /** The source's columns, less those for which the job chooses a type. */
  now: FilledColumn[];
  /** The same at the last load, if it was recorded. */
  before?: FilledColumn[];
  /** Whether the run reloads all that the table holds, so that its old files need not stay readable. */
  reloads: boolean;
  /** Whether it is a full refresh, which alone may give a column an unlike type. */
  refreshes?: boolean;
  hiveVersion: number;
}

/** The Hive type for text of at most so many characters. */
export function textType(characters: number): string {
  return characters <= MAX_CHARACTERS.varchar ? `varchar(${Math.max(characters, 1)})` : 'string';
}

/**
 * The table's columns that must follow a change in the source, with their new types. A type that is narrower than a
 * source that has not changed is somebody's choice, and stays.
 */
export function retypeColumns({
  table,
  now,
  before,
  reloads,
  refreshes,
  hiveVersion,
}: Retyping): NonNullable<HiveLoad['retyped']> {
  const isOwn = CREATED_BY in table.parameters;
  // Hive takes an Avro schema over any ALTER.
  const hasAvroSchema = Object.keys({ ...table.parameters, ...table.sd.serdeInfo.parameters }).some((key) =>
    key.startsWith('avro.schema.'),
  );
  if (hasAvroSchema) return [];

  return now.flatMap(({ type: wanted, into }) => {
    const column = table.columns.find(({ name }) => name === into);
    // Another type would put its values into other buckets.
    if (!column || table.sd.bucketCols.some((name) => sameName(name, into))) return [];
    const earlier = before?.find((each) => each.into === into);
    const hasChanged = earlier ? earlier.type !== wanted : isOwn;
    const wider = widerHiveType(column.type, wanted);
    // A column of strings holds any number or time as it is.
    const holdsAny = column.type === 'string' && wanted !== 'binary';
    const type = wider ?? (refreshes && reloads && !holdsAny ? wanted.replace(/^varchar.*/, 'string') : column.type);
    const follows = hasChanged || (refreshes && isOwn);
    if (!follows || type === column.type || !(reloads || readsOldFiles(table, column.type, type, hiveVersion)))
      return [];
    return [{ name: into, type, isUnlike: wider === undefined && !CONVERTIBLE.test(`${column.type} ${type}`) }];
  });
}

/** Whether Hive converts the values in the table's files to a wider type as it reads them. */
function readsOldFiles({ sd }: TableDefinition, before: string, wider: string, hiveVersion: number): boolean {
  const keepsIntegers = storedAs(sd) === 'avro' || (storedAs(sd) === 'parquet' && hiveVersion < 3);
  if (keepsIntegers) return before.startsWith('decimal') || !wider.startsWith('decimal');
  return storedAs(sd) !== 'other' || sd.serdeInfo.serializationLib === TEXT_SERDE;
}

/** Undefined if the two are not alike. */
function widerHiveType(own: string, wanted: string): string | undefined {
  const [mine, theirs] = [storedTypeOfHive(own), storedTypeOfHive(wanted)];
  if (!mine || !theirs) return undefined;
  if (mine.type === 'string') {
    const [room, needed] = [charactersOf(own), charactersOf(wanted)];
    if (theirs.type !== 'string') return undefined;
    if (needed <= room) return own;
    return own.startsWith('char') && needed <= MAX_CHARACTERS.char ? `char(${needed})` : wanted;
  }
  const kinds = [mine.type, theirs.type];
  const isAlike = [['integer', 'decimal'], ['float', 'double'], [mine.type]].some((alike) =>
    kinds.every((kind) => alike.includes(kind)),
  );
  const wider = widerType(mine, theirs);
  return isAlike && wider.type !== 'string' ? hiveTypeOf(wider) : undefined;
}

function charactersOf(type: string): number {
  return Number(/\((\d+)/.exec(type)?.[1] ?? Number.POSITIVE_INFINITY);
}
