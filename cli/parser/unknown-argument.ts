import { type Flag, spellFlag } from '../flags/flag';
import type { FlagName } from '../flags/flag-table';
import { flagsOf, type ToolFlags, type ToolName } from '../flags/tools';

const MAX_FLAG_LENGTH = 64;

/**
 * Says what is wrong with an argument that is no flag. It may be a password that lost its flag, or half of one, so
 * it is quoted only as far as it is plainly a flag's name. Otherwise the flag before it gives its place.
 */
export function describeUnknown(token: string, previous: FlagName | undefined, tool: ToolName): string {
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
