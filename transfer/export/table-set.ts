// The one connection over which several tables change together, and the order that their foreign keys call for.
import type { Login } from '../../databases/database';
import { withConnection } from '../../databases/drivers';
import type { SetMember, TableLoad, TableSet } from '../../databases/table-set';
import { DecantError, inTable, messageOf } from '../../job/errors';
import type { RowChanges } from '../../job/export-result';
import type { ExportDestination } from '../../job/export-steps';
import { targetName } from '../../job/export-target';
import { type Announce, patiently } from './destination';

/** The destinations differ only in their table and key. */
export function withTableSet<T>(
  login: Login,
  destinations: ExportDestination[],
  signal: AbortSignal,
  work: (set: TableSet) => Promise<T>,
): Promise<T> {
  const { schema, table, timeZone } = destinations[0] as ExportDestination;
  return withConnection(login, { schema, table, timeZone, writable: true }, signal, async (connection) => {
    if (connection.tableSet) return work(await connection.tableSet(destinations));
    const message =
      'Decant cannot change several tables together through a JDBC driver, only on MySQL, MariaDB and PostgreSQL ' +
      'with its own. Take each table by itself.';
    throw new DecantError('Refused', message, 'destination.database');
  });
}

export function nameOf({ writer }: SetMember): string {
  return targetName(writer.destination);
}

/** Every run claims and locks tables in this order, so that no two wait for each other. The ledger folds case. */
export function inClaimOrder(tables: Iterable<string>): string[] {
  const sorted = [...new Set(tables)].sort((a, b) => (a.toLowerCase() < b.toLowerCase() ? -1 : 1));
  const twin = sorted.findIndex((name, index) => name.toLowerCase() === sorted[index + 1]?.toLowerCase());
  if (twin < 0) return sorted;
  const message = `${sorted[twin]} and ${sorted[twin + 1]} differ only in case, so they cannot be in one run. Leave one out.`;
  throw new DecantError('Refused', message, 'source.tables');
}

/** The members in groups, each after those that it refers to. Tables share a group if their keys form a cycle. */
export async function parentsFirst({ members }: TableSet): Promise<SetMember[][]> {
  const links: { member: SetMember; ids: string[]; parents: string[] }[] = [];
  for (const member of members) links.push({ member, ...(await member.readLinks()) });
  const membersWith = (wanted: string[]): SetMember[] =>
    links.flatMap(({ member, ids }) => (ids.some((id) => wanted.includes(id)) ? member : []));
  const parents = new Map(links.map((link) => [link.member, membersWith(link.parents)]));
  const groups = groupByAncestors(parents);
  const cycle = groups.find((group) => group.length > 1);
  if (!cycle || members[0]?.writer.destination.mode === 'replace') return groups;
  throw new DecantError(
    'Refused',
    `The foreign keys of ${cycle.map(nameOf).join(', ')} form a cycle, so none of them can go first. ` +
      'Give `destination.mode: replace`, or leave one of them out.',
    'destination.mode',
  );
}

export function groupByAncestors<Table>(parents: Map<Table, Table[]>): Table[][] {
  const lineages = [...parents.keys()].map((table) => {
    const lineage = new Set([table]);
    // A set's iteration reaches what is added meanwhile.
    for (const each of lineage) for (const parent of parents.get(each) ?? []) lineage.add(parent);
    return { table, lineage };
  });
  // A child has every ancestor of its parent, and more unless the two are in a cycle.
  lineages.sort((a, b) => a.lineage.size - b.lineage.size);
  return lineages.flatMap(({ table, lineage }) => {
    const group = lineages.filter((other) => lineage.has(other.table) && other.lineage.has(table));
    return group[0]?.table === table ? [group.map((each) => each.table)] : [];
  });
}

/** For a transaction that has guarded every table. Gives the changes in the order of `loads`. */
export async function applyTogether(set: TableSet, loads: TableLoad[]): Promise<RowChanges[]> {
  const loadOf = (member: SetMember): TableLoad => loads.find((load) => load.member === member) as TableLoad;
  const changes = await set.apply((await parentsFirst(set)).map((group) => group.map(loadOf)));
  return loads.map(({ member }) => changes.get(member) as RowChanges);
}

export async function checkMembers({ members }: TableSet): Promise<void> {
  for (const member of members) await inTable(nameOf(member), member.check());
}

/** As `patiently`, for a lock on any of the tables. */
export function patientlyForAll<T>(
  { members }: TableSet,
  signal: AbortSignal,
  work: () => Promise<T>,
  announce?: Announce,
): Promise<T> {
  const [{ writer }, ...others] = members as [SetMember, ...SetMember[]];
  return patiently(
    writer,
    signal,
    work,
    announce,
    others.map((other) => other.writer),
  ).catch((error: unknown) => {
    if (!writer.session.isTooLarge?.(error)) throw error;
    const message = `The tables are too large for one transaction: ${messageOf(error)} Raise the server's limit, or take fewer at a time.`;
    throw new DecantError('Refused', message);
  });
}
