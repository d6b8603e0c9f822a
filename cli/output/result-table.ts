import { isUtf8 } from 'node:buffer';
import type { FieldPacket } from 'mysql2';
import { FieldType } from '../../databases/mysql/wire/protocol';

const MAX_WIDTH = 20;
const BINARY_CHARSET = 63;
/** The server gives a text column's length in bytes of utf8mb4. */
const BYTES_PER_CHARACTER = 4;

/** A result in the layout of `sqoop eval`, which scripts cut up. Widths come from the types, so rows can stream. */
export class ResultTable {
  readonly rule: string;
  readonly #widths: number[];

  constructor(private readonly fields: FieldPacket[]) {
    this.#widths = fields.map(({ columnLength = 0, characterSet }) =>
      Math.min(MAX_WIDTH, Math.floor(columnLength / (characterSet === BINARY_CHARSET ? 1 : BYTES_PER_CHARACTER))),
    );
    this.rule = `${'-'.repeat(this.#widths.reduce((sum, width) => sum + width + 3, 1))}\n`;
  }

  get header(): string {
    return this.rule + this.#line(this.fields.map(({ name }) => name)) + this.rule;
  }

  row(values: (Buffer | null)[]): string {
    return this.#line(values.map((value, i) => (value ? spell(value, this.fields[i] as FieldPacket) : '(null)')));
  }

  #line(cells: string[]): string {
    return `| ${cells.map((cell, i) => `${cell.padEnd(this.#widths[i] as number)} | `).join('')}\n`;
  }
}

function spell(value: Buffer, { columnType }: FieldPacket): string {
  if (columnType === FieldType.bit) return BigInt(`0x0${value.toString('hex')}`).toString();
  if (columnType === FieldType.dateTime || columnType === FieldType.timestamp) {
    // As Java prints it: with the fewest digits of a second, and at least one.
    const [seconds, fraction = ''] = value.toString().split('.');
    return `${seconds}.${fraction.replace(/0+$/, '') || '0'}`;
  }
  return isUtf8(value) ? value.toString() : `0x${value.toString('hex')}`;
}
