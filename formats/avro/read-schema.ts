import type { TimeUnit } from '../../job/layout';
import type { ReadField } from '../typed/typed-file';
import { narrow, type Raw, type ValueType, type Whole } from '../typed/value-type';

type Schema = string | Schema[] | Definition;

interface Definition {
  type: Schema;
  name?: string;
  namespace?: string | null;
  fields?: { name: string; type: Schema; columnName?: string }[];
  items?: Schema;
  values?: Schema;
  symbols?: string[];
  size?: number;
  logicalType?: string;
  precision?: number;
  scale?: number;
}

export type AvroReader = (cursor: ByteCursor) => Raw;

interface Compiled {
  read: AvroReader;
  type: ValueType;
}

interface AvroRecord {
  name: string;
  fields: ReadField[];
  readers: AvroReader[];
}

const NULL: Compiled = { read: () => null, type: { type: 'string' } };
const PRIMITIVES = new Map<string, Compiled>([
  ['null', NULL],
  ['boolean', { read: (cursor) => cursor.byte() !== 0, type: { type: 'boolean' } }],
  ['int', { read: (cursor) => cursor.long(), type: { type: 'integer', bits: 32 } }],
  ['long', { read: (cursor) => cursor.long(), type: { type: 'integer', bits: 64 } }],
  ['float', { read: (cursor) => cursor.float(), type: { type: 'float' } }],
  ['double', { read: (cursor) => cursor.double(), type: { type: 'double' } }],
  ['bytes', { read: (cursor) => cursor.bytes(), type: { type: 'binary' } }],
  ['string', { read: (cursor) => cursor.bytes(), type: { type: 'string' } }],
]);

/** Far beyond any column's digits, and short enough to spell. */
const MAX_SCALE = 1000;
const BIG_DECIMAL: Compiled = {
  type: { type: 'bigDecimal' },
  read(cursor: ByteCursor): Raw {
    const inner = new ByteCursor(cursor.bytes());
    const [digits, scale] = [inner.bytes(), Number(inner.long())];
    if (Math.abs(scale) > MAX_SCALE) throw new Error(`a decimal has the scale ${scale}`);
    return [digits, scale];
  },
};

/** `julian` says that the writer counted old days in the Julian calendar. */
export function readAvroSchema(record: Definition, julian: boolean): AvroRecord {
  if (!record.fields) throw new Error('its values are not records');
  const { fields } = new Compiler(julian).record(record, '');
  return {
    name: record.name ?? 'Record',
    fields: record.fields.map(({ name, columnName }, index) => ({ name, columnName, type: fields[index]?.type })),
    readers: fields.map(({ read }) => read),
  };
}

/** Each `namespace` is that of the nearest named type around a schema. */
class Compiler {
  /** By full name. */
  readonly #named = new Map<string, Compiled>();

  constructor(private readonly julian: boolean) {}

  /** A record is named before its fields are compiled, since they may refer to it. */
  record(schema: Definition, namespace: string): Compiled & { fields: Compiled[] } {
    const fields: (Compiled & { name: string })[] = [];
    const read: AvroReader = (cursor) => fields.map((field) => field.read(cursor));
    const name = fullName(schema, namespace);
    const record = { read, type: { type: 'record' as const, fields }, fields };
    this.#named.set(name, record);
    const inner = name.slice(0, Math.max(0, name.lastIndexOf('.')));
    for (const field of schema.fields ?? []) fields.push({ ...this.#compile(field.type, inner), name: field.name });
    return record;
  }

  #compile(schema: Schema, namespace: string): Compiled {
    if (Array.isArray(schema)) return union(schema.map((branch) => this.#compile(branch, namespace)));
    if (typeof schema === 'string') return this.#lookUp(schema, namespace);
    if (schema.type === 'record' || schema.type === 'error') return this.record(schema, namespace);
    if (schema.type === 'bytes' && schema.logicalType === 'big-decimal') return BIG_DECIMAL;
    const { read, type } = this.#compileDefinition(schema, namespace);
    const compiled = { read, type: this.#logicalType(schema) ?? type };
    if (schema.type === 'enum' || schema.type === 'fixed') this.#named.set(fullName(schema, namespace), compiled);
    return compiled;
  }

  /** As in Java, a name that its own namespace lacks may be that of a type with no namespace. */
  #lookUp(name: string, namespace: string): Compiled {
    const known = PRIMITIVES.get(name) ?? this.#named.get(fullName({ name }, namespace)) ?? this.#named.get(name);
    if (!known) throw new Error(`its schema has the unknown type ${name}`);
    return known;
  }

  #compileDefinition(schema: Definition, namespace: string): Compiled {
    switch (schema.type) {
      case 'fixed':
        return { read: (cursor) => cursor.fixed(Number(schema.size)), type: { type: 'binary' } };
      case 'enum': {
        const symbols = (schema.symbols ?? []).map((symbol) => Buffer.from(symbol));
        return { read: (cursor) => pick(symbols, Number(cursor.long())), type: { type: 'string' } };
      }
      case 'array': {
        const { read, type } = this.#compile(schema.items as Schema, namespace);
        return { read: (cursor) => cursor.items(() => read(cursor)), type: { type: 'list', item: type } };
      }
      case 'map': {
        const { read, type } = this.#compile(schema.values as Schema, namespace);
        return {
          read: (cursor) => cursor.items(() => [cursor.bytes(), read(cursor)]),
          type: { type: 'map', key: { type: 'string' }, value: type },
        };
      }
      default:
        return this.#compile(schema.type, namespace);
    }
  }

  /** As Avro requires, an annotation that does not suit its type is ignored. */
  #logicalType({ type, logicalType = '', size, precision = 0, scale = 0 }: Definition): ValueType | undefined {
    if (logicalType === 'decimal' && (type === 'bytes' || type === 'fixed')) {
      return precision > 0 && scale >= 0 && scale <= precision ? { type: 'decimal', precision, scale } : undefined;
    }
    if (type === 'fixed' && logicalType === 'uuid' && size === 16) return { type: 'uuid' };
    if (type === 'fixed' && logicalType === 'duration' && size === 12) return { type: 'interval' };
    if (type !== 'int' && type !== 'long') return undefined;
    if (logicalType === 'date') return { type: 'date', julian: this.julian };
    const [, local, kind, unit] = /^(local-)?(time|timestamp)-(millis|micros|nanos)$/.exec(logicalType) ?? [];
    if (kind === 'time') return { type: 'time', unit: unit as TimeUnit };
    // Local timestamps are newer than Java's old calendar, so they are never Julian.
    return kind
      ? { type: 'timestamp', unit: unit as TimeUnit, instant: !local, julian: this.julian && !local }
      : undefined;
  }
}

function fullName({ name = '', namespace }: Partial<Definition>, around: string): string {
  if (name.includes('.')) return name.replace(/^\./, '');
  const space = namespace ?? around;
  return space ? `${space}.${name}` : name;
}

/** A union of null and one other type is that type. */
function union(branches: Compiled[]): Compiled {
  const [only = NULL, ...others] = branches.filter(({ read }) => read !== NULL.read);
  if (others.length === 0)
    return { read: (cursor) => pick(branches, Number(cursor.long())).read(cursor), type: only.type };
  return {
    type: { type: 'union', branches: branches.map(({ type }) => type) },
    read(cursor: ByteCursor): Raw {
      const branch = Number(cursor.long());
      const value = pick(branches, branch).read(cursor);
      return value === null ? null : [branch, value];
    },
  };
}

function pick<T>(choices: T[], index: number): T {
  const choice = choices[index];
  if (choice === undefined) throw new Error('a value does not match the schema');
  return choice;
}

export const MAX_LONG_BYTES = 10;
const MAX_ITEMS = 2 ** 25;

/**
 * Reads Avro's binary encoding from memory. Reading past the end is a `RangeError`.
 *
 * The `avsc` library makes a buffer for each long that has to stay exact, and so takes 1.7 times the CPU for a table.
 */
export class ByteCursor {
  at = 0;

  constructor(readonly buffer: Buffer) {}

  long(): Whole {
    const start = this.at;
    let zigzag = 0;
    // Seven bytes hold 49 bits, which a number has room for.
    for (let weight = 1; weight < 2 ** 49; weight *= 128) {
      const byte = this.byte();
      zigzag += (byte & 127) * weight;
      if (byte < 128) return zigzag % 2 === 0 ? zigzag / 2 : -(zigzag + 1) / 2;
    }
    let wide = BigInt(zigzag);
    for (let shift = 49n; this.at < start + MAX_LONG_BYTES; shift += 7n) {
      const byte = this.byte();
      wide |= BigInt(byte & 127) << shift;
      if (byte < 128) return narrow((wide >> 1n) ^ -(wide & 1n));
    }
    throw new Error('a number is too long');
  }

  byte(): number {
    return this.buffer[this.#pass(1)] as number;
  }

  float(): number {
    return this.buffer.readFloatLE(this.#pass(4));
  }

  double(): number {
    return this.buffer.readDoubleLE(this.#pass(8));
  }

  fixed(length: number): Buffer {
    return this.buffer.subarray(this.#pass(length), this.at);
  }

  bytes(): Buffer {
    return this.fixed(Number(this.long()));
  }

  /** The items of an array or a map, which come in counted runs. */
  items<Item>(readItem: () => Item): Item[] {
    const items: Item[] = [];
    for (let count = Number(this.long()); count !== 0; count = Number(this.long())) {
      // A negative count is followed by the run's length in bytes.
      if (count < 0) this.long();
      // A null takes no bytes, so a damaged count could fill the memory.
      if (items.length + Math.abs(count) > MAX_ITEMS) throw new Error('a list is too long');
      for (let item = Math.abs(count); item > 0; item--) items.push(readItem());
    }
    return items;
  }

  #pass(length: number): number {
    const start = this.at;
    if (length < 0 || start + length > this.buffer.length) throw new RangeError('it is cut short');
    this.at += length;
    return start;
  }
}
