import type { ColumnKind } from '../../../../job/columns';
import { DecantError } from '../../../../job/errors';
import type { TargetColumn } from '../../../../job/export-steps';
import type { DeclaredColumn } from '../../../../job/export-target';
import type { Session } from '../../session';
import { quoteName, quoteText } from '../../sql';

export interface MySqlColumn extends DeclaredColumn {
  /** As stored. A NULL may still be given for a value that the server fills in. */
  isNotNull?: boolean;
}

/** By the first that matches. Every other type travels as text. */
const KINDS: [RegExp, ColumnKind][] = [
  [/^(tinyint|bit)\(1\)/, 'boolean'],
  [/^(tiny|small|medium|big)?int\b/, 'integer'],
  [/^bit\b/, 'bits'],
  [/^(var)?binary|^\w*blob|^geom|^(multi)?(point|linestring|polygon)|^vector/, 'binary'],
  ...(['year', 'decimal', 'float', 'double', 'date', 'time', 'datetime', 'timestamp'] as const).map(
    (kind): [RegExp, ColumnKind] => [new RegExp(`^${kind}\\b`), kind],
  ),
];

export async function showColumns(session: Session, table: string): Promise<MySqlColumn[]> {
  const rows = await session.query(`SHOW FULL COLUMNS FROM ${quoteName(table)}`);
  return rows.map((row) => {
    const extra = row.Extra ?? '';
    const autoIncrement = /auto_increment/i.test(extra);
    const generated = /(VIRTUAL|STORED) GENERATED/i.test(extra);
    const invisible = /INVISIBLE/i.test(extra);
    const nullable = row.Null === 'YES' || autoIncrement || generated;
    return {
      column: { ...toColumn(row.Field as string, row.Type as string, row.Collation), nullable, generated },
      invisible,
      // The server works out generated columns again, and the key that MySQL gives a table that has none.
      hidesData: invisible && !generated && !(autoIncrement && row.Field === 'my_row_id'),
      autoIncrement,
      isNotNull: row.Null === 'NO',
      required: !nullable && row.Default === null && !row.Type?.startsWith('enum'),
    };
  });
}

export async function readParameters(session: Session, procedure: string): Promise<DeclaredColumn[]> {
  const rows = await session.query(
    `SELECT PARAMETER_NAME AS name, DTD_IDENTIFIER AS type, COLLATION_NAME AS collation
     FROM information_schema.PARAMETERS
     WHERE SPECIFIC_SCHEMA = DATABASE() AND SPECIFIC_NAME = ${quoteText(procedure)} AND ROUTINE_TYPE = 'PROCEDURE'
     ORDER BY ORDINAL_POSITION`,
  );
  if (rows.length === 0) {
    const message = `This account sees no procedure ${procedure} that takes parameters. Check \`destination.procedure\`.`;
    throw new DecantError('NotFound', message, 'destination.procedure');
  }
  return rows.map((row) => ({
    column: toColumn(row.name as string, row.type as string, row.collation),
    required: true,
  }));
}

export function isBit({ sourceType }: TargetColumn): boolean {
  return sourceType.startsWith('bit');
}

export function isChar({ sourceType }: TargetColumn): boolean {
  return /^char\b/.test(sourceType);
}

/** The length to which a BINARY column pads its values. */
export function paddedLength({ sourceType }: TargetColumn): number {
  return Number(/^binary\((\d+)\)/.exec(sourceType)?.[1] ?? 0);
}

/** An ENUM's or a SET's. The server shows a character beyond U+FFFF as a question mark. */
export function labelsOf({ sourceType }: TargetColumn): string[] | undefined {
  if (!/^(enum|set)\(/.test(sourceType)) return undefined;
  const escapes: Record<string, string> = { "''": "'", '\\\\': '\\', '\\n': '\n', '\\r': '\r', '\\0': '\0' };
  return [...sourceType.matchAll(/'((?:[^']|'')*)'/g)].map(([, label = '']) =>
    label.replace(/''|\\[\\nr0]/g, (escaped) => escapes[escaped] as string),
  );
}

function toColumn(name: string, sourceType: string, collation: string | null | undefined): TargetColumn {
  const kind = KINDS.find(([pattern]) => pattern.test(sourceType))?.[1] ?? 'text';
  const isNumber = kind !== 'text' && kind !== 'binary';
  return {
    name,
    kind,
    sourceType,
    nullable: true,
    unsigned: isNumber && /^bit|unsigned/.test(sourceType),
    scale: scaleOf(kind, sourceType),
    bits: sourceType.startsWith('tinyint') ? 8 : Number(/^bit\((\d+)/.exec(sourceType)?.[1]) || undefined,
    roundsJsonNumbers: sourceType === 'json' || undefined,
    collation: collation ?? undefined,
  };
}

function scaleOf(kind: ColumnKind, type: string): number | undefined {
  if (kind === 'time' || kind === 'datetime' || kind === 'timestamp') return Number(/\((\d)\)/.exec(type)?.[1] ?? 0);
  const digits = /^(?:decimal|float|double)\(\d+,(\d+)\)/.exec(type)?.[1];
  return digits === undefined ? undefined : Number(digits);
}
