import { type Flag, spellFlag } from '../flags/flag';
import { type FlagName, GROUPS } from '../flags/flag-table';
import { flagsOf, type ToolFlags, type ToolName } from '../flags/tools';
import { flagError, usageError } from '../usage-error';

interface Match {
  name: FlagName;
  flag: Flag;
  /** The value in `--table=t` or `-m4`. */
  attached?: string;
}

/** A tool's arguments, sorted into flags by Sqoop's rules. */
export class CommandLine {
  /** What follows `--`, less the flags that belong there. */
  readonly extra: string[] = [];
  readonly warnings: string[] = [];
  /** The flags that have no effect on this line, each with its warning. */
  readonly ignored: Record<string, string> = {};
  readonly #flags: ToolFlags;
  readonly #values = new Map<FlagName, string[]>();

  constructor(
    readonly tool: ToolName,
    args: string[],
  ) {
    this.#flags = flagsOf(tool);
    const end = args.includes('--') ? args.indexOf('--') : args.length;
    this.#readFlags(args.slice(0, end).values());
    this.#readExtra(args.slice(end + 1).values());
    this.#refuseMisplaced();
    this.#warnOfRepeats();
  }

  /** Whether it has any of them. */
  has(...names: FlagName[]): boolean {
    return names.some((name) => this.#values.has(name));
  }

  /** For a job's field, which is left out where it is false. */
  isOn(name: FlagName): true | undefined {
    return this.has(name) || undefined;
  }

  required(name: FlagName): string {
    const value = this.get(name);
    if (!value) throw flagError(`--${name}`, 'is required.');
    return value;
  }

  /** As in Sqoop, the first of several values wins. */
  get(name: FlagName): string | undefined {
    return this.all(name)[0];
  }

  all(name: FlagName): string[] {
    return this.#values.get(name) ?? [];
  }

  integer(name: FlagName): number | undefined {
    return this.has(name) ? Number(this.get(name)) : undefined;
  }

  /** Warns of each of `names` that the line has. `why` follows the flag. */
  ignore(names: readonly FlagName[], why: string): void {
    for (const flag of names.filter((name) => this.has(name)).map((name) => this.#spell(name))) {
      if (!this.ignored[flag]) this.warnings.push(`${flag} ${why}`);
      this.ignored[flag] ??= `${flag} ${why}`;
    }
  }

  refuseWithout(name: FlagName, ...needed: FlagName[]): void {
    if (!this.has(name) || this.has(...needed)) return;
    throw flagError(`--${name}`, `needs ${needed.map((each) => `--${each}`).join(' or ')}.`);
  }

  refuseTogether(first: FlagName, second: FlagName): void {
    if (this.has(first) && this.has(second)) {
      throw flagError(this.#spell(first), `cannot be combined with ${this.#spell(second)}. Remove one of them.`);
    }
  }

  /** Stops at flags that the table refuses, naming them all, and warns of those that it says to. */
  applyDispositions(): void {
    const refusals: string[] = [];
    for (const [name, flag] of this.#flags) {
      if (!this.has(name)) continue;
      if (flag.warn) this.ignore([name], `is ignored. ${flag.about}`);
      if (flag.disposition === 'refused' && !this.has(flag.unless as FlagName)) {
        refusals.push(`${spellFlag(name, flag)} cannot be used. ${flag.about}`);
      }
    }
    if (refusals.length > 0) throw usageError(refusals.join('\n'));
  }

  #readFlags(tokens: ArrayIterator<string>): void {
    let previous: FlagName | undefined;
    for (const token of tokens) {
      if (token === '') continue;
      const match = this.#match(token);
      if (!match) throw usageError(describeUnknown(token, previous, this.tool));
      if (match.flag.afterDashes) throw flagError(`--${match.name}`, `belongs at the end of the line, after a "--".`);
      this.#values.set(match.name, [...this.all(match.name), this.#takeValue(match, tokens)]);
      previous = match.name;
    }
  }

  #readExtra(tokens: ArrayIterator<string>): void {
    for (const token of tokens) {
      const match = this.#match(token);
      if (match?.flag.afterDashes)
        this.#values.set(match.name, [...this.all(match.name), this.#takeValue(match, tokens)]);
      else if (token !== '') this.extra.push(token);
    }
  }

  #spell(name: FlagName): string {
    return spellFlag(name, this.#flags.get(name) as Flag);
  }

  #match(token: string): Match | undefined {
    const [, word, value] = /^--?([^=]+)(?:=(.*))?$/s.exec(token) ?? [];
    // A letter takes only what looks like its value, so that -escape-by is a misspelling and not a query.
    const [, letter, rest] = /^-(m(?=-?\d)|e(?=.*\$CONDITIONS)|D(?=.+=))(.*)$/s.exec(token) ?? [];
    return this.#lookUp(word, value) ?? this.#lookUp(letter, rest);
  }

  #lookUp(word: string | undefined, attached: string | undefined): Match | undefined {
    const entry = word && [...this.#flags].find(([name, flag]) => word === name || word === flag.letter);
    return entry ? { name: entry[0], flag: entry[1], attached } : undefined;
  }

  #takeValue({ name, flag, attached }: Match, tokens: Iterator<string, undefined>): string {
    const spelt = spellFlag(name, flag);
    if (!flag.value) {
      if (attached !== undefined) throw flagError(spelt, 'takes no value. Give it alone, or leave it out.');
      return '';
    }
    const typed = attached ?? tokens.next().value;
    if (typed === undefined || (attached === undefined && this.#startsFlag(typed))) {
      throw flagError(spelt, `needs a value. Write one that starts with a dash as ${spelt}=<${flag.value}>.`);
    }
    const value = /^".*"$/s.test(typed) ? typed.slice(1, -1) : typed;
    if (flag.value === 'n' && !/^[+-]?\d+$/.test(value.trim())) throw flagError(spelt, 'needs a whole number.');
    return value;
  }

  #startsFlag(token: string): boolean {
    return this.#match(token) !== undefined || /^-[emzP]/.test(token);
  }

  /** No value is quoted, since it may be a password. */
  #warnOfRepeats(): void {
    for (const [name, values] of this.#values) {
      const { repeats, disposition } = this.#flags.get(name) as Flag;
      if (repeats || disposition !== 'honoured' || new Set(values).size === 1) continue;
      const advice =
        name === 'table' && this.tool === 'import' ? ' For several tables, use import-all-tables --tables a,b.' : '';
      this.warnings.push(
        `${this.#spell(name)} is given ${values.length} times. Only the first counts, as in Sqoop.${advice}`,
      );
    }
  }

  #refuseMisplaced(): void {
    if (this.has('options-file'))
      throw usageError('An options file cannot hold --options-file. Name both in the line.');
    // Whoever adds --dry-run to the end of a line must not get a real run, nor clear values for --mask.
    const lost = this.extra
      .map((token) => this.#match(token)?.name)
      .find((name) => name && (name in GROUPS.run.flags || ['timeout', 'mask', 'exclude-columns'].includes(name)));
    if (lost && lost !== 'verbose') throw flagError(`--${lost}`, `has no effect after "--". Move it forward.`);
  }
}

const MAX_FLAG_LENGTH = 64;

/**
 * Says what is wrong with an argument that is no flag. It may be a password that lost its flag, or half of one, so
 * it is quoted only as far as it is plainly a flag's name. Otherwise the flag before it gives its place.
 */
function describeUnknown(token: string, previous: FlagName | undefined, tool: ToolName): string {
  const flags = flagsOf(tool);
  const spelt = (name: FlagName): string => spellFlag(name, flags.get(name) as Flag);
  const place = previous ? `after ${spelt(previous)}` : `after "${tool}"`;
  const [, dashes, word = '', rest = ''] = /^(\p{Pd}+)([A-Za-z][\w-]*)(.*)$/su.exec(token) ?? [];
  if (!dashes) {
    return `Unexpected argument ${place}. Quote a value that holds spaces, and put no space after a line's final \\.`;
  }
  if (/[^-]/.test(dashes)) return `The flag ${place} starts with a typographic dash. Type it again with "--".`;

  const meant = closestFlag(word, flags);
  if (meant === word && /^\s/.test(rest)) {
    return `${spelt(meant)} has more text in the same argument. In an options file, give its value on the next line.`;
  }
  if (meant) return `Unknown flag ${dashes}${word}. Did you mean ${spelt(meant)}?`;

  const mayBeSecret = dashes !== '--' || /^p[aw]|[^a-z-]/.test(word) || /^P$|password$/.test(previous ?? '');
  return `Unknown flag ${mayBeSecret ? place : `--${word}`}. "decant ${tool} --help" lists the flags.`;
}

function closestFlag(word: string, flags: ToolFlags): FlagName | undefined {
  if (word.length > MAX_FLAG_LENGTH) return undefined;
  if (/^m\d+$/.test(word) && flags.has('num-mappers')) return 'num-mappers';
  const typed = word.toLowerCase();
  const names = [...flags.keys()];
  const [nearest] = names
    .map((name) => ({ name, edits: editDistance(typed, name.toLowerCase()) }))
    .filter(({ name, edits }) => edits <= Math.min(3, Math.floor(name.length / 4)))
    .sort((a, b) => a.edits - b.edits);
  return nearest?.name ?? names.find((name) => typed.length >= 3 && name.startsWith(typed));
}

/** Insertions, deletions, substitutions and swaps of neighbours. */
function editDistance(a: string, b: string): number {
  const rows: number[][] = [];
  const at = (i: number, j: number): number => (i === 0 || j === 0 ? i + j : (rows[i]?.[j] as number));
  for (let i = 1; i <= a.length; i++) {
    const row: number[] = [];
    rows[i] = row;
    for (let j = 1; j <= b.length; j++) {
      const swap = i > 1 && j > 1 && a[i - 1] === b[j - 2] && a[i - 2] === b[j - 1] ? at(i - 2, j - 2) + 1 : Infinity;
      row[j] = Math.min(at(i - 1, j) + 1, at(i, j - 1) + 1, at(i - 1, j - 1) + Number(a[i - 1] !== b[j - 1]), swap);
    }
  }
  return at(a.length, b.length);
}
