import { OutputBuffer } from '../../bytes/output-buffer';
import type { Column } from '../../job/columns';
import { DecantError } from '../../job/errors';
import { nameOf } from './characters';
import type { Dialect } from './dialect';
import { FieldWriter } from './field-writer';

/** Each of an input's files asks for them, and a writer costs more to make than a small file does to read. */
const known = new WeakMap<Dialect, [text: Buffer, other: Buffer]>();

/** The bytes that stand for NULL in each column, enclosed and escaped like any value. */
export function nullFieldsOf(dialect: Dialect, columns: readonly Column[]): Buffer[] {
  const [text, other] = known.get(dialect) ?? [nullField(dialect, 'nullText'), nullField(dialect, 'nullOther')];
  known.set(dialect, [text, other]);
  return columns.map(({ kind }) => (kind === 'text' ? text : other));
}

function nullField(dialect: Dialect, name: 'nullText' | 'nullOther'): Buffer {
  const out = new OutputBuffer();
  const marker = Buffer.from(dialect[name].text);
  const refused = new FieldWriter(out, dialect.style === 'csv' ? { ...dialect, encloseAll: false } : dialect).write(
    marker,
    0,
    marker.length,
    false,
  );
  if (refused === undefined) return Buffer.from(out.bytes.subarray(0, out.length));
  throw new DecantError(
    'InvalidJob',
    `The marker for NULL holds ${nameOf(refused)}, which these delimiters cannot carry. Choose another \`format.${name}\`, or set \`format.delimiters.escape\`.`,
    `format.${name}`,
  );
}
