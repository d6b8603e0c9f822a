import { randomUUID } from 'node:crypto';
import { z } from 'zod';
import { MAX_PARALLELISM } from '../job/control';
import type { FinishedPage, Page, StagedFile } from '../job/import-steps';
import type { WatchedTables } from '../job/table-locks';
import type { Journal } from '../stores/journal/journal';
import { nameSchema } from '../stores/journal/records';
import { readJsonFile, toJsonFile } from '../stores/json-file';

const PAGE_SPLITS = MAX_PARALLELISM;
const PAGE_CHARACTERS = 200_000;

const pageSchema = z.object({
  planId: z.string(),
  number: z.number(),
  firstSplit: z.number(),
  conditions: z.array(z.string()),
  watched: z.array(z.looseObject({ schema: z.string(), table: z.string() })).optional(),
});

const filesSchema = z.array(
  z.object({
    split: z.number(),
    name: nameSchema,
    rows: z.number(),
    bytes: z.number(),
    crc32: z.number(),
    checksum: z.string().optional(),
    badRows: z.number().optional(),
    keys: z.enum(['removed', 'remaining']).optional(),
    isExtra: z.boolean().optional(),
  }),
);

/** Keeps the pages that the workflow is not working on, beside the staged files. A one-page plan needs none. */
export class Pages {
  constructor(
    private readonly journal: Journal,
    private readonly claim: number,
  ) {}

  async writePlan(conditions: string[], watched?: WatchedTables): Promise<Page> {
    const [first, ...later] = paginate(randomUUID(), conditions).map((page) => ({ ...page, watched }));
    if (later.length > 0) await this.journal.store.makeDirectory(this.journal.workFolder(this.claim).pages);
    for (const page of later) await this.journal.store.write(this.#path(page, 'splits'), [toJsonFile(page)]);
    return first as Page;
  }

  async turn({ files, ...page }: FinishedPage): Promise<Page> {
    await this.journal.checkHeld(this.claim);
    // If the file is there, an earlier attempt wrote the same bytes.
    await this.journal.store.createExclusive(this.#path(page, 'files'), toJsonFile(files));
    return this.#read(this.#path({ ...page, number: page.number + 1 }, 'splits'), pageSchema);
  }

  async allConditions({ planId, conditions }: Page, splitCount: number): Promise<string[]> {
    const all = [...conditions];
    for (let number = 1; all.length < splitCount; number++) {
      all.push(...(await this.#read(this.#path({ planId, number }, 'splits'), pageSchema)).conditions);
    }
    return all;
  }

  /** For an attempt that has copied every split itself. Its own `planId` keeps its files apart from any other's. */
  async writeFiles(planId: string, files: StagedFile[]): Promise<FinishedPage> {
    const rest = [...files];
    let number = 0;
    for (; rest.length > PAGE_SPLITS; number++) {
      const content = toJsonFile(rest.splice(0, PAGE_SPLITS));
      await this.journal.store.write(this.#path({ planId, number }, 'files'), [content]);
    }
    return { planId, number, files: rest };
  }

  /** In the order of their splits. */
  async allFiles({ planId, number: last, files }: FinishedPage): Promise<z.output<typeof filesSchema>> {
    const all = filesSchema.parse(files);
    for (let number = 0; number < last; number++) {
      all.push(...(await this.#read(this.#path({ planId, number }, 'files'), filesSchema)));
    }
    return all.sort((a, b) => a.split - b.split);
  }

  #read<T>(path: string, schema: z.ZodType<T>): Promise<T> {
    return readJsonFile(this.journal.store, path, schema, 'Run the import again.');
  }

  #path({ planId, number }: Pick<Page, 'planId' | 'number'>, content: 'splits' | 'files'): string {
    return `${this.journal.workFolder(this.claim).pages}/${nameSchema.parse(`${planId}-${number}-${content}.json`)}`;
  }
}

function paginate(planId: string, conditions: string[]): Page[] {
  const pages: Page[] = [];
  let characters = 0;
  for (const [split, condition] of conditions.entries()) {
    let page = pages.at(-1);
    if (!page || page.conditions.length === PAGE_SPLITS || characters > PAGE_CHARACTERS) {
      page = { planId, number: pages.length, firstSplit: split, conditions: [] };
      pages.push(page);
      characters = 0;
    }
    page.conditions.push(condition);
    characters += condition.length;
  }
  return pages;
}
