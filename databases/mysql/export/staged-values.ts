// For `validate`: the staged rows as MySQL gives them back.
import type { HashedColumn } from '../../../formats/checksum/row-hasher';
import type { Staging, TargetColumn, TargetTable } from '../../../job/export-steps';
import { ConvertingSink, TimeConverter } from '../../input-times';
import type { StagedValues, StagingTables } from '../../table-writer';
import { prepareSelect } from '../row-stream';
import type { Session } from '../session';
import { quoteName } from '../sql';
import { setTimeZone } from '../zone-rules';
import { loadsInUtc } from './load/input-zone';
import { isChar, showColumns } from './target/columns';

/** MariaDB takes these in many spellings, and gives back its own. */
const RESPELT_BY_SERVER = /^(uuid|inet[46])/;

export async function describeStagedValues(
  session: Session,
  target: TargetTable,
  staging: Staging,
): Promise<StagedValues> {
  // A copy of the target's definition has already put its own ids in the place of NULL.
  const counter = (await showColumns(session, staging.table)).find(({ autoIncrement }) => autoIncrement)?.column.name;
  return {
    columns: target.columns.map((column) => ({ ...asStaged(column), fillsNull: column.name === counter })),
    asLoaded: (sink) => new ConvertingSink(sink, new TimeConverter(target, loadsInUtc(target, staging), {})),
  };
}

export async function readBack(
  session: Session,
  ...[target, staging, columns, sink]: Parameters<StagingTables['readBack']>
): Promise<void> {
  const list = columns.map(({ name, ignored }) => (ignored ? 'NULL' : quoteName(name)));
  // Not set back: the connection serves nothing else, and could not answer if the sink failed halfway.
  if (loadsInUtc(target, staging)) await setTimeZone(session, '+00:00', 'destination.timeZone');
  const select = await prepareSelect(session, `SELECT ${list.join(', ')} FROM ${quoteName(staging.table)}`);
  await select.start(sink).read(() => false);
}

/** A column's values, less the spelling that the server does not keep. */
function asStaged(column: TargetColumn): HashedColumn {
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
