import { Plain } from '../../formats/lines/constants';
import type { LineField } from '../../formats/lines/line-writer';
import type { ColumnKind } from '../../job/columns';
import type { TargetColumn } from '../../job/export-steps';
import type { TimeConverter } from './input-times';

const PLAIN: Partial<Record<ColumnKind, Plain>> = {
  integer: Plain.Integer,
  boolean: Plain.Boolean,
  decimal: Plain.Decimal,
  double: Plain.Double,
  date: Plain.Date,
  datetime: Plain.DateTime,
  text: Plain.Text,
};

/** What is plain in a column as far as the checks go that all databases share. A sink with more must narrow it. */
export function lineFieldOf(column: TargetColumn, times: TimeConverter, nullText: string): LineField {
  const { kind, generated, nullable, widensKey, scale = 0 } = column;
  const plain = kind === 'timestamp' && times.passesClocks ? Plain.DateTime : PLAIN[kind];
  return {
    plain: generated || (kind === 'double' && column.scale !== undefined) ? Plain.None : (plain ?? Plain.None),
    scale,
    trimsZeros: false,
    takesInstants: kind === 'timestamp' && !generated && times.givesUtc,
    before: '',
    after: '',
    null: nullable && !widensKey ? nullText : undefined,
  };
}
