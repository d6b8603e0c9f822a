// Parquet stores each leaf of a nested field as a column. An entry's definition level says how much of the path to its
// leaf is present, and its repetition level which list it continues: 0 starts a row.
import type { Raw } from '../typed/value-type';
import type { DataPage, Leaf, PageReader } from './page-reader';

export interface FieldPlan {
  leaves: Leaf[];
  /** Takes one row's entries from the cursors, which are in the order of the leaves. A flat field has none. */
  assemble?: Assemble;
}

export type Assemble = (cursors: LeafCursor[]) => Raw;

/** Reads one field of one row group. */
export interface FieldReader {
  /** How many rows can be taken, which is at least one. */
  available(): Promise<number>;
  take(count: number): Raw[];
}

/** Assembled rows take many times the memory of their pages. */
const MAX_NESTED_ROWS = 1024;

export function openField({ assemble }: FieldPlan, pages: PageReader[]): FieldReader {
  const cursors = pages.map((each) => new LeafCursor(each));
  const [first] = cursors as [LeafCursor];
  if (!assemble) return { available: () => first.fill(), take: (count) => first.takeValues(count) };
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

export class LeafCursor {
  #page: DataPage = { values: [], definitions: [], repetitions: [] };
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

  takeValues(count: number): Raw[] {
    this.#rows -= count;
    this.#at += count;
    return this.#page.values.slice(this.#at - count, this.#at);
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
      values: this.#page.values.slice(this.#at).concat(values),
      definitions: this.#page.definitions.slice(this.#at).concat(definitions),
      repetitions: this.#page.repetitions.slice(this.#at).concat(repetitions),
    };
  }
}

function wholeRows({ values, repetitions }: DataPage): number {
  if (repetitions.length === 0) return values.length;
  if (repetitions[0] !== 0) throw new Error('a column starts inside a row');
  return repetitions.reduce((rows, level) => rows + Number(level === 0), -1);
}
