// What an export of related tables needs of a database, beyond a `TableWriter` for each.
import type { RowChanges } from '../job/export-result';
import type { StagedRows } from './shared/staged-rows';
import type { TableWriter } from './table-writer';

/** Several tables on one connection, so that any writer's transaction holds them all. */
export interface TableSet<Member extends SetMember = SetMember> {
  readonly members: Member[];
  /**
   * Within a transaction, after each table's `guard`: does to every table what the mode says, and leaves every foreign
   * key whole. Parents come first. A group of several is a cycle of keys, which only a replace is given.
   */
  apply(groups: TableLoad<Member>[][]): Promise<Map<SetMember, RowChanges>>;
}

export interface TableLoad<Member extends SetMember = SetMember> {
  member: Member;
  staged: StagedRows;
  count: number;
}

export interface SetMember {
  readonly writer: TableWriter;
  /** Refuses a table that cannot change together with others. */
  check(): Promise<void>;
  /** It is a child of every member that has one of its `parents` among its `ids`. */
  readLinks(): Promise<{ ids: string[]; parents: string[] }>;
  readonly kept: KeptRows;
}

/** The old rows of one table of a set. */
export interface KeptRows {
  readonly table: string;
  /**
   * Before the transaction, where creating a table would commit it: makes the empty `copy` for the methods below.
   * `checkWanted` fails once whoever would drop the copy has begun to.
   */
  prepare?(copy: string, checkWanted?: () => Promise<unknown>): Promise<void>;
  /** Within the transaction, before `apply`. A prepared copy takes the kept table's name when the run is settled. */
  keep(copy: string): Promise<void>;
  /** Within the transaction: has `restore` apply the kept rows, and keeps those that they replace. */
  exchange(copy: string, restore: () => Promise<void>): Promise<void>;
}
