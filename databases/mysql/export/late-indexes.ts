// InnoDB builds an index from sorted rows with half the work of filling it row by row.
import type { Staging } from '../../../job/export-steps';
import { markAsCopying, unlessRefused } from '../../shared/statements';
import type { Session } from '../session';
import { quoteName } from '../sql';
import { showCreate } from './definition';
import { isInCluster } from './size-limit';

/** A unique index stays, so that a duplicate is found as its line is loaded. */
const PLAIN_INDEX = /^ {2}(KEY (`[^`\n]+`|"[^"\n]+") \(.*?),?$/gm;
/** The values of such an index are worked out as it is built, where an error could name no line. */
const COMPUTED = / VIRTUAL\b|^ {2}KEY .*[(,]\(/m;

/** Each as its definition and its quoted name. */
async function findLateIndexes(session: Session, definition: string): Promise<[string, string][]> {
  const indexes = [...definition.matchAll(PLAIN_INDEX)].map(([, index, name]) => [index, name] as [string, string]);
  if (indexes.length === 0 || !/^\) ENGINE=InnoDB\b/m.test(definition) || COMPUTED.test(definition)) return [];
  // A cluster holds up other writes while each member builds them.
  return (await isInCluster(session)) ? [] : indexes;
}

/**
 * Drops the plain indexes of an empty table, and gives their definitions. It first adds them back once, and gives
 * undefined unless that restores the table exactly. The table is then of no more use.
 */
export async function dropLateIndexes(session: Session, table: string): Promise<string[] | undefined> {
  const definition = await showCreate(session, table);
  const found = await findLateIndexes(session, definition);
  const indexes = found.map(([index]) => index);
  if (found.length === 0) return indexes;
  const drops = found.map(([, name]) => `DROP KEY ${name}`);
  const isTried = await unlessRefused(
    alter(session, table, drops).then(() => alter(session, table, indexes.map(toAdd))),
  );
  if (!isTried || (await showCreate(session, table)) !== definition) return undefined;
  await alter(session, table, drops);
  return indexes;
}

/** The clauses that add a copy's late indexes, unless an earlier attempt has. One statement adds all or none. */
export async function findMissingIndexes(session: Session, { table, lateIndexes }: Staging): Promise<string[]> {
  const isMissing = lateIndexes && !(await showCreate(session, table)).includes(`\n  ${lateIndexes[0]}`);
  return isMissing ? lateIndexes.map(toAdd) : [];
}

function toAdd(index: string): string {
  return `ADD ${index}`;
}

function alter(session: Session, table: string, clauses: string[]): Promise<unknown> {
  return session.write(markAsCopying(`ALTER TABLE ${quoteName(table)} ${clauses.join(', ')}, ALGORITHM = INPLACE`));
}
