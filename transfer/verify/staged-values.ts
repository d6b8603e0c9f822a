import { isChar } from '../../databases/mysql/export/target/columns';
import type { HashedColumn } from '../../formats/checksum/row-hasher';
import type { TargetColumn } from '../../job/export-steps';

/** MariaDB takes these in many spellings, and gives back its own. */
const RESPELT_BY_SERVER = /^(uuid|inet[46])/;

/** A column's values, less the spelling that the server does not keep. */
export function asStaged(column: TargetColumn): HashedColumn {
  const { generated, sourceType } = column;
  const respell = isChar(column)
    ? withoutPadding
    : sourceType.startsWith('set')
      ? sortLabels
      : sourceType === 'json'
        ? sortKeys
        : undefined;
  return { ...column, ignored: generated || RESPELT_BY_SERVER.test(sourceType), roundedToScale: true, respell };
}

function withoutPadding(text: string): string {
  let end = text.length;
  while (text[end - 1] === ' ') end--;
  return text.slice(0, end);
}

function sortLabels(text: string): string {
  return [...new Set(text.split(','))].sort().join();
}

function sortKeys(text: string): string {
  const sorted = (_: string, value: unknown): unknown =>
    typeof value === 'object' && value !== null && !Array.isArray(value)
      ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)))
      : value;
  try {
    return JSON.stringify(JSON.parse(text), sorted);
  } catch {
    // The server took it for JSON, so this is damage, which the comparison will find.
    return text;
  }
}
