// Which tables an import or export of all tables takes.
import type { CheckedImportAllJob } from '../job/import-all-job';
import { globToRegExp } from '../stores/glob';

/** The ledger and the staging tables of exports. */
const OWN_TABLE = /^_decant_/;

interface Choice {
  chosen: Set<string>;
  /** The entries of each list that match no table. */
  unmatched: Record<'tables' | 'exclude', string[]>;
}

export function chooseTables(
  names: string[],
  { tables, exclude }: Pick<CheckedImportAllJob['source'], 'tables' | 'exclude'>,
): Choice {
  const importable = new Set(names.filter((name) => !OWN_TABLE.test(name)));
  const [wanted, excluded] = [match(tables ?? [], importable), match(exclude, new Set(names))];
  const chosen = [...(tables ? wanted.names : importable)].filter((name) => !excluded.names.has(name));
  return { chosen: new Set(chosen), unmatched: { tables: wanted.unmatched, exclude: excluded.unmatched } };
}

function match(entries: string[], present: Set<string>): { names: Set<string>; unmatched: string[] } {
  const matches = entries.map((entry) => {
    // A table's own name is never a glob, so `log[1]` does not leave out `log1` too.
    if (present.has(entry)) return [entry];
    if (!/[*?[]/.test(entry)) return [];
    const glob = globToRegExp(entry);
    return [...present].filter((name) => glob.test(name));
  });
  return { names: new Set(matches.flat()), unmatched: entries.filter((_, i) => matches[i]?.length === 0) };
}
