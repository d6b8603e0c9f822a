// Publishes several staged tables in one transaction, and rolls several back in one.
import type { Login } from '../../databases/database';
import { cannotRollBack, commitRollback, refuseUnsettled, rollbackTarget } from '../../databases/shared/kept-copy';
import { StagedRows } from '../../databases/shared/staged-rows';
import { countRows, dropWorkTable, nothingKept, spareTableOf, tableExists } from '../../databases/shared/work-tables';
import type { SetMember, TableLoad, TableSet } from '../../databases/table-set';
import { DecantError, inTable, tooManyBadRows } from '../../job/errors';
import { memberJob, type StagedTablesRun } from '../../job/export-all-steps';
import type { PlannedRun, PublishedRows } from '../../job/export-steps';
import type { Access } from '../../lake/access';
import type { Piece } from '../../lake/source';
import { checkHeld, findPublished, KEEPING, type KeptTogether, recordCommit, TOGETHER } from '../ledger/claim';
import { exchangeReceipts } from '../ledger/earlier-runs';
import { Ledger } from '../ledger/ledger';
import { Splits } from '../ledger/splits';
import type { Announce } from './destination';
import { checkInput, PieceReaders } from './piece-reader';
import { withJobSet } from './plan-related';
import { checkBadRows, explainBadRow } from './publish';
import { dropOverridden, guardTarget, refuseEmpty } from './publisher';
import { applyTogether, checkMembers, inClaimOrder, nameOf, patientlyForAll, withTableSet } from './table-set';

interface Part {
  member: SetMember;
  ledger: Ledger;
  run: PlannedRun;
}

export function publishRelated(
  access: Access,
  { job, tables, ...identity }: StagedTablesRun,
  signal: AbortSignal,
): Promise<PublishedRows[]> {
  return withJobSet(access, { job, tables, hasBegun: true }, signal, (set) => {
    const parts = tables.map((table, index): Part => {
      const member = set.members[index] as SetMember;
      const run = { ...identity, job: memberJob(job, table), plan: table.plan, result: table.result };
      return { member, ledger: new Ledger(member.writer, identity.owner), run };
    });
    // Whoever takes any one table over must be able to end this connection.
    const attempt = parts.reduce(
      (work, { ledger }) =>
        () =>
          ledger.attempt('publish', work),
      () => publishOnce(access, set, parts, signal),
    );
    return attempt();
  });
}

/** One commit records every table's outcome, and fails if any has been aborted. So each table's ledger speaks for all. */
async function publishOnce(
  access: Access,
  set: TableSet,
  parts: Part[],
  signal: AbortSignal,
): Promise<PublishedRows[]> {
  const { ledger: first, run } = parts[0] as Part;
  if (await findPublished(first)) {
    const earlier = [];
    for (const { ledger } of parts) earlier.push((await findPublished(ledger)) as PublishedRows);
    return earlier;
  }
  const max = run.job.badRows?.max ?? 0;
  let badRows = 0;
  for (const part of parts) badRows += await checkBadRows(part.ledger, part.run);
  if (badRows > max) throw new DecantError('BadValue', tooManyBadRows(max), 'badRows.max');
  const loads: (Part & TableLoad)[] = [];
  for (const part of parts) loads.push(await prepare(access, part, signal));
  const unreported = await exchangeReceipts(parts);
  if (unreported) return unreported;

  const { keepPrevious } = first.writer.destination;
  return patientlyForAll(set, signal, () =>
    first.session.transaction(async () => {
      for (const { ledger, staged } of loads) {
        await checkHeld(ledger);
        await guardTarget(staged);
      }
      const remaining: TableLoad[] = [];
      for (const { member, ledger, staged, count } of loads) {
        if (keepPrevious) await member.kept.keep(ledger.oldTable);
        const overridden = staged.target.match ? await inTable(ledger.target, dropOverridden(staged)) : 0;
        remaining.push({ member, staged, count: count - overridden });
      }
      const published = [];
      for (const [index, changes] of (await applyTogether(set, remaining)).entries()) {
        const { member, ledger, count } = loads[index] as Part & TableLoad;
        const overridden = count - (remaining[index] as TableLoad).count;
        const outcome = {
          changes: { ...changes, overridden },
          previousTable: keepPrevious ? member.kept.table : undefined,
        };
        if (keepPrevious) await ledger.of().put(TOGETHER, { run: ledger.run, isRolledBack: false });
        await recordCommit(ledger, outcome);
        published.push(outcome);
      }
      return published;
    }),
  ).catch(explainBadRow(run));
}

async function prepare(access: Access, part: Part, signal: AbortSignal): Promise<Part & TableLoad> {
  const { member, ledger, run } = part;
  const { job, plan } = run;
  const splits = new Splits<Piece>(ledger, plan);
  const pieces = await splits.allPieces();
  await checkInput(access, run, pieces);
  const count = await splits.countStaged();
  refuseEmpty(job.destination, count);
  if (job.destination.keepPrevious && member.kept.prepare) {
    await ledger.add({ [KEEPING]: true });
    // An abort removes the cursors before it drops the tables.
    await member.kept.prepare(ledger.oldTable, () => splits.allPieces());
  }
  const locate = new PieceReaders(job.format, plan.target.columns, signal).locator(access, pieces);
  return { ...part, staged: new StagedRows(member.writer, plan.target, plan.staging, locate), count };
}

/** Exchanges the rows of several tables with those that a replace kept. Doing it twice restores the newer. */
export function rollBackRelated(
  login: Login,
  { schema, tables }: { schema?: string; tables: string[] },
  signal: AbortSignal,
  announce: Announce,
  onConnected?: () => void,
): Promise<void> {
  const flags = { clearStagingTable: false, allowEmpty: false, keepPrevious: true, noSwap: true };
  const destinations = inClaimOrder(tables).map(
    (table) => ({ database: '', mode: 'replace', schema, table, ...flags }) as const,
  );
  return withTableSet(login, destinations, signal, async (set) => {
    onConnected?.();
    await checkMembers(set);
    const restores: Restore[] = [];
    try {
      for (const member of set.members) restores.push(await prepareRestore(member));
      const { session } = (set.members[0] as SetMember).writer;
      const exchange = (): Promise<void> => commitRollback(session, tables.join(', '), () => restoreAll(set, restores));
      await patientlyForAll(set, signal, exchange, announce);
    } finally {
      // The next export drops one that stays.
      for (const { member, spare } of restores) await dropWorkTable(member.writer, spare).catch(() => undefined);
    }
  });
}

interface Restore {
  member: SetMember;
  /** The kept rows. */
  staged: StagedRows;
  spare: string;
}

async function prepareRestore(member: SetMember): Promise<Restore> {
  const { writer, kept } = member;
  const name = nameOf(member);
  const target = rollbackTarget(name, await writer.target.inspect([]));
  await refuseUnsettled(name, (prefix) => writer.session.listTables(prefix));
  if (!(await tableExists(writer, kept.table))) throw nothingKept(name);
  const spare = spareTableOf(name);
  await kept.prepare?.(spare);
  return { member, spare, staged: new StagedRows(writer, target, { table: kept.table, kind: 'given' }) };
}

async function restoreAll(set: TableSet, restores: Restore[]): Promise<void> {
  for (const { staged } of restores) await guardTarget(staged);
  async function restore(): Promise<void> {
    const loads = [];
    for (const each of restores) {
      const { writer, kept } = each.member;
      await refuseUnsettled(nameOf(each.member), (prefix) => writer.session.listTables(prefix));
      loads.push({ ...each, count: await countRows(writer, kept.table) });
    }
    await markRollback(set);
    await applyTogether(set, loads).catch((error: unknown) => {
      if (!(error instanceof DecantError && error.code === 'BadValue')) throw error;
      throw new DecantError('BadValue', `${error.message} The input of a rollback is the kept rows.`);
    });
    // One table's trigger may write to another.
    if (restores.some(({ staged }) => staged.target.computes)) for (const each of restores) await refuseChanged(each);
  }
  const exchange = restores.reduce(
    (work, { member, spare }) =>
      () =>
        member.kept.exchange(spare, work),
    restore,
  );
  await exchange();
}

/** Refuses kept rows that were never in their tables at the same time, since no foreign key need show the mix. */
async function markRollback({ members }: TableSet): Promise<void> {
  const ledgers = members.map(({ writer }) => new Ledger(writer));
  const first = ledgers[0] as Ledger;
  if (!(await first.exists())) return;
  // A lock on an item that is not there would hold up other tables' exports.
  const read = async (ledger: Ledger): Promise<KeptTogether | undefined> =>
    (await ledger.read(TOGETHER)) ? ledger.read(TOGETHER, 'FOR UPDATE') : undefined;
  const shared = await read(first);
  for (const ledger of ledgers) {
    const own = await read(ledger);
    if (own?.run !== shared?.run || own?.isRolledBack !== shared?.isRolledBack) {
      const problem = `one of ${first.target} and ${ledger.target} has been exported or rolled back without the other, so their kept rows are from different times`;
      throw cannotRollBack(problem, 'Roll each back by itself');
    }
    if (own) await ledger.put(TOGETHER, { ...own, isRolledBack: !own.isRolledBack });
  }
}

async function refuseChanged({ staged }: Restore): Promise<void> {
  const { writer, target } = staged;
  const restored = new StagedRows(writer, target, { table: target.name, kind: 'given' });
  if ((await writer.digests.sumChecksums(staged)) === (await writer.digests.sumChecksums(restored))) return;
  throw cannotRollBack(`a trigger changes the rows of ${target.name} as they come back`, 'Disable it first');
}
