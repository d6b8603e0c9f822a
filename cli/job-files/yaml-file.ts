// A YAML file whose faults are collected, each with its line.
import { readFileSync } from 'node:fs';
import { type Document, isAlias, isMap, isScalar, isSeq, LineCounter, parseDocument } from 'yaml';
import { messageOf } from '../../job/errors';
import { decodeText } from '../parser/options-file';
import { usageError } from '../usage-error';

export type Path = readonly PropertyKey[];

/** Enough for any number of jobs to share an anchor, and too few for nested aliases to fill the memory. */
const MAX_ALIASES = 100_000;

const ADVICE: Record<string, string> = {
  MULTIPLE_DOCS: 'A second document starts here. Keep all the jobs in one',
  NON_STRING_KEY: 'A key must be plain text. Put quotes around a value that starts with {{',
  BAD_SCALAR_START: 'Put quotes around a value that starts with @, % or `',
  BAD_ALIAS: 'Put quotes around a value that starts with * or &',
};

export class YamlFile {
  /** With aliases and merge keys resolved. Undefined if the YAML is malformed. */
  readonly content: unknown;
  readonly #document: Document;
  readonly #lines = new LineCounter();
  readonly #faults: { line: number; text: string }[] = [];

  constructor(readonly path: string) {
    let bytes: Buffer;
    try {
      bytes = readFileSync(path);
    } catch (error) {
      throw usageError(`Cannot read the jobs: ${messageOf(error)}.`);
    }
    const source = decodeText(bytes, path).replace(/\r\n?/g, '\n');
    const options = { lineCounter: this.#lines, merge: true, stringKeys: true, prettyErrors: false };
    this.#document = parseDocument(source, { ...options, logLevel: 'error' });

    const problems = [...this.#document.errors, ...this.#document.warnings];
    for (const { code, message, pos } of problems) {
      const key = /^[^:\n]*/.exec(source.slice(pos[0]))?.[0];
      const advice = ADVICE[/alias/i.test(message) ? 'BAD_ALIAS' : code] ?? message;
      const text = code === 'DUPLICATE_KEY' ? `${key} is given twice. Remove or rename one` : advice;
      this.#add(pos[0], this.#jobAt(pos[0]), `${text}.`);
      // After one fault of syntax, the parser reports many that are not there.
      if (code !== 'DUPLICATE_KEY') return;
    }
    try {
      this.content = JSON.parse(JSON.stringify(this.#document.toJS({ maxAliasCount: MAX_ALIASES }) ?? {}));
    } catch (error) {
      const alias = /^Unresolved alias.*: (.*)/.exec(messageOf(error))?.[1];
      const offset = alias === undefined ? 0 : source.indexOf(`*${alias}`);
      const text =
        alias === undefined
          ? `Its anchors cannot be resolved: ${messageOf(error).split('\n')[0]}.`
          : `No anchor comes before *${alias}. Put quotes around a value that starts with *.`;
      this.#add(offset, this.#jobAt(offset), text);
    }
  }

  /** Notes a fault at the first of `paths` that the file has, or else as near to the first as it goes. */
  fault(job: string | undefined, text: string, ...paths: Path[]): void {
    const found = paths.map((path) => this.#find(this.#document.contents, path, 0));
    this.#add((found.find(({ isWhole }) => isWhole) ?? found[0])?.offset ?? 0, job, text);
  }

  get faultCount(): number {
    return this.#faults.length;
  }

  throwFaults(): void {
    const lines = new Set(this.#faults.toSorted((a, b) => a.line - b.line).map(({ text }) => text));
    if (lines.size === 0) return;
    const count = lines.size === 1 ? 'a fault' : `${lines.size} faults`;
    throw usageError([`${this.path} has ${count}, so no job was changed.`, ...lines].join('\n'));
  }

  #add(offset: number, job: string | undefined, text: string): void {
    const line = Math.max(1, this.#lines.linePos(offset).line);
    const whole = `${this.path}:${line}: ${job === undefined ? '' : `${job}: `}${text}`;
    this.#faults.push({ line, text: whole.replace(/\p{Cc}/gu, ' ') });
  }

  #jobAt(offset: number): string | undefined {
    const jobs = this.#document.get('jobs');
    if (!isMap(jobs) || offset > (jobs.range?.[2] ?? 0)) return undefined;
    const key = jobs.items.findLast(({ key }) => isScalar(key) && (key.range?.[0] ?? 0) <= offset)?.key;
    return isScalar(key) ? String(key.value) : undefined;
  }

  #find(given: unknown, [head, ...rest]: Path, offset: number): { offset: number; isWhole: boolean } {
    if (head === undefined) return { offset, isWhole: true };
    const node = isAlias(given) ? given.resolve(this.#document) : given;
    const item = isSeq(node) ? (node.items[head as number] as { range?: number[] } | undefined) : undefined;
    if (item) return this.#find(item, rest, item.range?.[0] ?? offset);
    const pairs = isMap(node) ? node.items.flatMap(({ key, value }) => (isScalar(key) ? [{ key, value }] : [])) : [];
    const own = pairs.findLast(({ key }) => key.source === head);
    if (own) return this.#find(own.value, rest, own.key.range?.[0] ?? offset);
    const merged = pairs
      .filter(({ key }) => key.source === '<<')
      .flatMap(({ value }) => (isSeq(value) ? value.items : [value]));
    const found = merged.map((each) => this.#find(each, [head, ...rest], offset));
    return found.find(({ isWhole }) => isWhole) ?? { offset, isWhole: false };
  }
}
