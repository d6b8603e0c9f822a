// Parquet stores each leaf of a nested field as a column. An entry's definition level says how much of the path to its
// leaf is present, and its repetition level which list it continues: 0 starts a row.

import type { SchemaElement, SchemaTree } from 'hyparquet/src/types.js';
import type { PackedValues } from '../typed/packed-values';
import type { Raw, ScalarType, ValueType } from '../typed/value-type';
import type { DataPage, Leaf, PageReader, Values } from './page-reader';

type Assemble = (cursors: LeafCursor[]) => Raw;

/** Reads one field of one row group. */
export interface FieldReader {
  /** How many rows can be taken, which is at least one. */
  available(): Promise<number>;
  take(count: number): Values | PackedValues;
}

/** Assembled rows take many times the memory of their pages. */
const MAX_NESTED_ROWS = 1024;

export function openField({ assemble }: FieldPlan, pages: PageReader[], mayPack = false): FieldReader {
  if (!assemble) return openFlatField(pages[0] as PageReader, mayPack);
  const cursors = pages.map((each) => new LeafCursor(each));
  return {
    async available(): Promise<number> {
      let rows = MAX_NESTED_ROWS;
      for (const cursor of cursors) rows = Math.min(rows, await cursor.fill());
      return rows;
    },
    take: (count) =>
      Array.from({ length: count }, () => {
        const value = assemble(cursors);
        for (const cursor of cursors) cursor.endRow();
        return value;
      }),
  };
}

function openFlatField(pages: PageReader, mayPack: boolean): FieldReader {
  let values: Values | PackedValues = [];
  let at = 0;
  return {
    async available(): Promise<number> {
      if (at < values.length) return values.length - at;
      const next = mayPack ? await pages.readPacked() : (await pages.read())?.values;
      if (!next) throw new Error('a column has too few values');
      [values, at] = [next, 0];
      return values.length;
    },
    take(count) {
      at += count;
      return values.slice(at - count, at);
    },
  };
}

class LeafCursor {
  #page: DataPage = { values: [], definitions: new Uint8Array(), repetitions: new Uint8Array() };
  #at = 0;
  /** Of which every entry is at hand. */
  #rows = 0;

  constructor(private readonly pages: PageReader) {}

  get definition(): number {
    return this.#page.definitions[this.#at] ?? 0;
  }

  get repetition(): number {
    return this.#page.repetitions[this.#at] ?? 0;
  }

  next(): Raw {
    return this.#page.values[this.#at++] as Raw;
  }

  endRow(): void {
    if (this.repetition !== 0 || this.#at > this.#page.values.length) throw new Error("a field's columns disagree");
    this.#rows--;
  }

  /** Reads pages until a row is whole, and returns how many are. A row of lists may go on in the next page. */
  async fill(): Promise<number> {
    while (this.#rows === 0) {
      const page = await this.pages.read();
      const isRowOpen = this.#at < this.#page.values.length;
      if (!page && !isRowOpen) throw new Error('a column has too few values');
      if (page) this.#page = isRowOpen ? this.#joinedWith(page) : page;
      if (page) this.#at = 0;
      this.#rows = page ? wholeRows(this.#page) : 1;
    }
    return this.#rows;
  }

  #joinedWith({ values, definitions, repetitions }: DataPage): DataPage {
    return {
      values: [...this.#page.values.slice(this.#at), ...values],
      definitions: Buffer.concat([this.#page.definitions.subarray(this.#at), definitions]),
      repetitions: Buffer.concat([this.#page.repetitions.subarray(this.#at), repetitions]),
    };
  }
}

function wholeRows({ values, repetitions }: DataPage): number {
  if (repetitions.length === 0) return values.length;
  if (repetitions[0] !== 0) throw new Error('a column starts inside a row');
  return repetitions.reduce((rows, level) => rows + Number(level === 0), -1);
}

/** A part of a field. Every leaf below it has one entry where it is NULL or empty. */
interface Part {
  type: ValueType;
  assemble: Assemble;
}

type Levels = Pick<Leaf, 'definition' | 'repetition'>;

/** Works out a top-level field's type, and how its rows are put together from its leaves. */
export class FieldPlan {
  readonly leaves: Leaf[] = [];
  /** Takes one row's entries from the cursors, which are in the order of the leaves. A flat field has none. */
  readonly assemble?: Assemble;
  /** Undefined if any part cannot be read. */
  readonly type?: ValueType;
  #isReadable = true;

  constructor(
    node: SchemaTree,
    private readonly firstLeaf: number,
    private readonly typeOf: (element: SchemaElement) => ScalarType | undefined,
  ) {
    const { type, assemble } = this.#part(node, { definition: 0, repetition: 0 });
    if (node.children.length > 0 || isRepeated(node)) this.assemble = assemble;
    if (this.#isReadable) this.type = type;
  }

  #part(node: SchemaTree, above: Levels): Part {
    if (isRepeated(node)) return this.#list(above, (levels) => this.#present(node, levels));
    if (node.element.repetition_type !== 'OPTIONAL') return this.#present(node, above);
    const levels = { ...above, definition: above.definition + 1 };
    const first = this.leaves.length;
    const { type, assemble } = this.#present(node, levels);
    const skipIfAbsent = this.#skipper(first, levels);
    return { type, assemble: (cursors) => (skipIfAbsent(cursors) ? null : assemble(cursors)) };
  }

  #list(above: Levels, planItem: (levels: Levels) => Part): Part {
    const levels = { definition: above.definition + 1, repetition: above.repetition + 1 };
    const first = this.leaves.length;
    const item = planItem(levels);
    const skipIfAbsent = this.#skipper(first, levels);
    const assemble: Assemble = (cursors) => {
      const items: Raw[] = [];
      if (skipIfAbsent(cursors)) return items;
      do items.push(item.assemble(cursors));
      while (cursors[first]?.repetition === levels.repetition);
      return items;
    };
    return { type: { type: 'list', item: item.type }, assemble };
  }

  /** For the leaves from `first` to the latest. */
  #skipper(first: number, { definition }: Levels): (cursors: LeafCursor[]) => boolean {
    const end = this.leaves.length;
    return (cursors) => {
      if ((cursors[first] as LeafCursor).definition >= definition) return false;
      for (let leaf = first; leaf < end; leaf++) cursors[leaf]?.next();
      return true;
    };
  }

  #present(node: SchemaTree, levels: Levels): Part {
    const { element, children } = node;
    if (children.length === 0) return this.#leaf(element, levels);
    const annotation = element.logical_type?.type ?? element.converted_type;
    if (annotation === 'VARIANT' || isBareVariant(node)) this.#isReadable = false;
    const [entry] = children as [SchemaTree];
    const isCollection = children.length === 1 && isRepeated(entry);
    const isMap = annotation === 'MAP' || annotation === 'MAP_KEY_VALUE';
    if (isCollection && isMap && entry.children.length === 2) return this.#map(entry, levels);
    if (!isCollection || !(isMap || annotation === 'LIST')) return this.#record(node, levels);
    return this.#list(levels, (inner) =>
      wrapsItem(entry, element.name) ? this.#part(entry.children[0] as SchemaTree, inner) : this.#present(entry, inner),
    );
  }

  #map(entry: SchemaTree, levels: Levels): Part {
    let types: ValueType[] = [];
    const { assemble } = this.#list(levels, (inner) => {
      const pair = this.#record(entry, inner);
      types = pair.type.fields.map(({ type }) => type);
      return pair;
    });
    return { type: { type: 'map', key: types[0] as ValueType, value: types[1] as ValueType }, assemble };
  }

  #record({ children }: SchemaTree, levels: Levels): Part & { type: { type: 'record' } } {
    const parts = children.map((child) => ({ element: child.element, ...this.#part(child, levels) }));
    return {
      type: {
        type: 'record',
        fields: parts.map(({ element, type }) => ({ name: element.name, id: element.field_id, type })),
      },
      assemble: (cursors) => parts.map((part) => part.assemble(cursors)),
    };
  }

  #leaf(element: SchemaElement, levels: Levels): Part {
    const at = this.leaves.length;
    // A group with no fields has no physical type, and no column.
    const type = element.type && this.typeOf(element);
    if (element.type) this.leaves.push({ index: this.firstLeaf + at, element, ...levels });
    if (!type) this.#isReadable = false;
    return { type: type ?? { type: 'binary' }, assemble: (cursors) => (cursors[at] as LeafCursor).next() };
  }
}

function isRepeated({ element }: SchemaTree): boolean {
  return element.repetition_type === 'REPEATED';
}

/** Spark 4.0 does not annotate its variants. */
function isBareVariant({ children }: SchemaTree): boolean {
  const parts = children.map(({ element }) => `${element.name} ${element.converted_type ?? element.type}`);
  return parts.join() === 'value BYTE_ARRAY,metadata BYTE_ARRAY';
}

/** In older files a list's repeated field is the item itself. These are the format's rules for telling which. */
function wrapsItem({ element: { name }, children }: SchemaTree, listName: string): boolean {
  return children.length === 1 && !children.some(isRepeated) && name !== 'array' && name !== `${listName}_tuple`;
}
