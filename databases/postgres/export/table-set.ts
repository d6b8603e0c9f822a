// Changes several tables in one transaction. Only a superuser may turn foreign keys off, so they stay on. A replace empties
// the tables that no remaining row can refer to, and changes the others in one statement, at whose end the server checks.
import { DecantError } from '../../../job/errors';
import type { RowChanges } from '../../../job/export-result';
import { type ExportDestination, NO_CHANGES } from '../../../job/export-steps';
import { rowsChangedByTrigger } from '../../shared/bad-rows';
import { markAsCopying } from '../../shared/statements';
import type { SetMember, TableLoad, TableSet } from '../../table-set';
import type { PostgresSession } from '../session';
import { refuseByKeyIn } from './blame';
import { keyId, type PostgresForeignKey, readKeysFromTarget, readKeysToTarget } from './foreign-keys';
import { keptRows, type Parent, replaceParents } from './replace';
import type { RowWriter } from './row-writer';
import { openPostgresWriter, type PostgresWriter } from './writer';

interface Member extends SetMember {
  writer: PostgresWriter;
}

interface Table extends Parent {
  member: Member;
  /** The ids of the keys by which it refers to its parents. */
  ownKeys: string[];
}

export async function openPostgresSet(
  server: PostgresSession,
  destinations: ExportDestination[],
): Promise<TableSet<Member>> {
  const members: Member[] = [];
  /** The member that each table or partition is part of. */
  const wholes = new Map<string, string>();
  for (const destination of destinations) {
    const writer = await openPostgresWriter(server, destination);
    const { keptCopy } = writer;
    members.push({
      writer,
      check: () => check(writer, wholes),
      readLinks: () => readLinks(server, writer),
      kept: {
        table: keptCopy.table,
        keep: () => keptCopy.keep(),
        exchange: (_, restore) => keptCopy.exchange(restore),
      },
    });
  }
  return { members, apply: (groups) => applyAll(server, groups) };
}

async function check({ target }: PostgresWriter, wholes: Map<string, string>): Promise<void> {
  const { name, kind, isInherited, hasRules, family } = await target.readRelation();
  const other = family.map((oid) => wholes.get(oid)).find(Boolean);
  for (const oid of family) wholes.set(oid, name);
  const problem =
    (kind === 'v' && 'It is a view') ||
    (isInherited && 'Other tables inherit from it') ||
    (hasRules && 'It has a rule') ||
    (other && `It shares a partition with ${other}`);
  if (problem)
    throw new DecantError('Refused', `${problem}, so it cannot change together with other tables. Leave it out.`);
}

/** By table rather than by key, since either end of a key may be a partition of a member, or have a member as one. */
async function readLinks(server: PostgresSession, { target }: PostgresWriter): ReturnType<SetMember['readLinks']> {
  const { oid, family } = await target.readRelation();
  const list = async (sql: string): Promise<string[]> => (await server.query(sql)).map(({ id }) => id as string);
  return {
    ids: [...family, ...(await list(`SELECT relid::oid AS id FROM pg_partition_ancestors(${oid})`))],
    parents: await list(`SELECT confrelid AS id FROM pg_constraint WHERE contype = 'f' AND conrelid IN (${family})`),
  };
}

async function applyAll(server: PostgresSession, groups: TableLoad<Member>[][]): Promise<Map<SetMember, RowChanges>> {
  const begun = new Map<Member, { writer: RowWriter; advanceSequences(): Promise<void> }>();
  for (const { member, staged, count } of groups.flat())
    begun.set(member, await member.writer.changes.begin(staged, count));
  const writers = [...begun.values()].map(({ writer }) => writer);
  const { session, staged } = writers[0] as RowWriter;

  const changes = new Map<SetMember, RowChanges>();
  const tables = new Map<Member, Table>();
  const replaces = staged.writer.destination.mode === 'replace';
  for (const [member, { writer }] of begun) {
    if (!replaces) {
      changes.set(member, await member.writer.changes.change(writer));
      continue;
    }
    changes.set(member, { ...NO_CHANGES, inserted: writer.count, deleted: await writer.countSlice() });
    const ownKeys = (await readKeysFromTarget(server, writer.relation)).map(keyId);
    tables.set(member, { member, writer, ownKeys, keys: await readKeysToTarget(server, writer.relation) });
  }
  if (replaces) await replaceAll(groups.map((group) => group.map(({ member }) => tables.get(member) as Table)));

  // Only now, since a deferred constraint may compare one table with another. At the commit, no line could be named.
  const fault = await session.findFault(() => session.write('SET CONSTRAINTS ALL IMMEDIATE'));
  if (fault) await refuseByKeyIn(writers, fault);
  for (const { writer } of tables.values())
    if ((await writer.countSlice()) !== writer.count) throw rowsChangedByTrigger(writer.relation.name);
  for (const { advanceSequences } of begun.values()) await advanceSequences();
  return changes;
}

async function replaceAll(groups: Table[][]): Promise<void> {
  const tables = groups.flat();
  const childOf = (key: PostgresForeignKey): Table | undefined =>
    tables.find(({ ownKeys }) => ownKeys.includes(keyId(key)));
  // A table outside the set keeps its rows, so its parent cannot be emptied, and then neither can that one's parents.
  const held = new Set(tables.filter(({ keys }) => keys.some((key) => !childOf(key))));
  for (const child of held)
    for (const table of tables) if (table.keys.some((key) => childOf(key) === child)) held.add(table);

  const replaceTogether = (some: Table[]): Promise<unknown> => {
    const filled = (key: PostgresForeignKey): boolean => some.includes(childOf(key) ?? (some[0] as Table));
    return replaceParents(
      some.map(({ writer, keys }) => ({ writer, keys: keys.filter(filled) })),
      (key) => childOf(key)?.writer,
    );
  };
  const emptied = groups.filter(([first]) => !held.has(first as Table));
  for (const group of emptied.toReversed()) await empty(group.map(({ writer }) => writer));
  if (held.size > 0) await replaceTogether(tables.filter((table) => held.has(table)));
  for (const group of emptied) {
    await (group.length > 1 ? replaceTogether(group) : group[0]?.writer.insert());
  }
}

/** In one statement, so that a key in a cycle finds no child left to refuse the delete or to cascade to. */
async function empty(writers: RowWriter[]): Promise<void> {
  const first = writers[0] as RowWriter;
  const steps = writers.map(({ relation }, place) => `_decant_${place} AS (DELETE FROM ${relation.quoted})`);
  await first.blameWhere(first.session.query(markAsCopying(`WITH ${steps} SELECT`)));
  for (const writer of writers)
    if (!writer.isPlain && (await writer.countSlice()) > 0) throw keptRows(writer.relation.name);
}
