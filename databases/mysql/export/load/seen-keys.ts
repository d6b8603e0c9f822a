import { createHash } from 'node:crypto';
import type { Key, TargetTable } from '../../../../job/export-steps';
import { counterInKey, distinctRows, otherUniqueKeys, repeatedZero } from '../../../bad-rows';
import type { Session } from '../../session';
import { quoteName } from '../../sql';

const DIGEST_BYTES = 12;

/** The keys of the lines so far, as digests, for an account that has no staging table in which to compare them. */
export class SeenKeys {
  /** By a digest's first byte, since one Map takes no more than 2^24 entries. */
  readonly #kept = Array.from({ length: 256 }, () => new Map<string, string>());
  readonly #pending = new Map<string, string>();
  readonly #key: string[];
  readonly #otherKeys: Key[];
  readonly #counter: string | undefined;
  /** Whether the server may take two spellings for one key, such as `a` and `A`, or `1.5` and `1.50`. */
  readonly #isLoose: boolean;

  constructor(
    private readonly session: Session,
    private readonly target: TargetTable,
    upsert: boolean,
  ) {
    this.#key = target.match?.columns ?? [];
    this.#otherKeys = upsert ? otherUniqueKeys(target) : [];
    this.#counter = upsert ? counterInKey(target) : undefined;
    this.#isLoose = target.columns.some(
      ({ name, kind }) => this.#key.includes(name) && (kind === 'text' || kind === 'decimal'),
    );
  }

  /** Forgets the lines that `work` notes if it fails, since they are then rolled back and tried again. */
  async attempt(work: () => Promise<void>): Promise<void> {
    this.#pending.clear();
    await work();
    for (const [id, value] of this.#pending) this.#shardOf(id).set(id, value);
  }

  /** Notes a line that has been written, by its literals, and says whether an earlier one had its key. */
  async isRepeat(values: Map<string, string>): Promise<boolean> {
    const literalsOf = (names: string[]): string[] => names.map((name) => values.get(name) as string);
    const literals = literalsOf(this.#key);
    if (literals.includes('NULL')) return false;
    const key = (this.#isLoose && (await this.#storedKey(literals))) || literals;

    for (const other of this.#otherKeys) {
      const own = literalsOf(other.columns);
      const earlier = own.includes('NULL') ? undefined : this.#note([key, other.name], digestOf(own));
      if (earlier === undefined || earlier === digestOf(own)) continue;
      const shared = this.#key.map((name, index) => [name, literals[index]?.replace(/^'|'$/g, '')]);
      throw distinctRows(Object.fromEntries(shared), other);
    }
    const isRepeat = this.#note([key], '') !== undefined;
    if (isRepeat && this.#counter && values.get(this.#counter) === '0') throw repeatedZero(this.#counter);
    return isRepeat;
  }

  /** The key as the table spells it, if a row has it. */
  async #storedKey(literals: string[]): Promise<unknown> {
    const names = this.#key.map(quoteName);
    const [row] = await this.session.query(
      `SELECT MIN(CONCAT_WS(',', ${names.map((name) => `HEX(CAST(${name} AS BINARY))`)})) AS spelling
       FROM ${quoteName(this.target.name)} WHERE ${names.map((name, index) => `${name} = ${literals[index]}`).join(' AND ')}`,
    );
    return row?.spelling;
  }

  /** Notes a value for `subject`, and returns the one that it had before. */
  #note(subject: unknown[], value: string): string | undefined {
    const id = digestOf(subject);
    const earlier = this.#pending.get(id) ?? this.#shardOf(id).get(id);
    this.#pending.set(id, value);
    return earlier;
  }

  #shardOf(id: string): Map<string, string> {
    return this.#kept[id.charCodeAt(0)] as Map<string, string>;
  }
}

function digestOf(subject: unknown[]): string {
  return createHash('sha256').update(JSON.stringify(subject)).digest().toString('latin1', 0, DIGEST_BYTES);
}
