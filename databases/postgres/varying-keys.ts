// Each split computes its rows' keys anew. A snapshot does not make them agree if a view numbers its rows, or a
// function gives another value each time. The plan shows both, where the job's own SQL does not.
import { findVolatile, type Token } from '../shared/sql-tokens';
import type { PostgresSession } from './session';
import { quoteName, quoteText } from './sql';

interface PlanNode {
  'Node Type': string;
  'Subplan Name'?: string;
  'Function Call'?: string;
  'Sort Key'?: string[];
  Output?: string[];
  Plans?: PlanNode[];
}

/** What in `sql` can give other values on another connection, even in the same snapshot. */
export async function findVarying(session: PostgresSession, sql: string): Promise<string | undefined> {
  const { nodes, tokens } = await readPlan(session, sql);
  const called = tokens.filter((_, i) => tokens[i + 1]?.text === '(').map(({ spelling }) => quoteText(spelling));
  // A STABLE function may read the clock. Those of the server's own that do are known by name.
  // A sum of floats, like most aggregates, depends on the order in which it meets its rows.
  const [found] = await session.query(
    `SELECT proname, CASE provolatile WHEN 'v' THEN 'VOLATILE' WHEN 's' THEN 'STABLE' ELSE 'aggregate' END AS kind
     FROM pg_proc
     WHERE (provolatile = 'v' OR provolatile = 's' AND pronamespace <> 'pg_catalog'::regnamespace
         OR prokind = 'a' AND proname NOT IN ('count', 'min', 'max'))
       AND proname IN (${[...new Set(called), 'NULL']})`,
  );
  if (found) return `the ${found.kind} function ${found.proname}`;
  return findVolatile(tokens) ?? nodes.map(dependsOnOrder).find(Boolean);
}

/** The columns of `sql` that show the clock, also through views. None if its rows depend on such a column too. */
export async function findClockColumns(session: PostgresSession, sql: string): Promise<string[]> {
  const readsClock = async (list: string): Promise<boolean> =>
    findVolatile((await readPlan(session, `SELECT ${list} FROM (${sql}\n) AS decant_rows`)).tokens) !== undefined;
  if (!(await readsClock('*')) || (await readsClock('1'))) return [];
  const found: string[] = [];
  for (const { name } of (await session.describe(sql)).fields) if (await readsClock(quoteName(name))) found.push(name);
  return found;
}

/** The plan's nodes, and the tokens of all the values that they compute. */
async function readPlan(session: PostgresSession, sql: string): Promise<{ nodes: PlanNode[]; tokens: Token[] }> {
  const [row] = await session.query(`EXPLAIN (VERBOSE, COSTS OFF, FORMAT JSON) ${sql}`);
  const nodes = flatten(JSON.parse(row?.['QUERY PLAN'] as string)[0].Plan);
  const computed = nodes.flatMap((node) => [...(node.Output ?? []), node['Function Call'] ?? '']);
  return { nodes, tokens: session.dialect.tokenise(computed.join()) };
}

function flatten(node: PlanNode): PlanNode[] {
  return [node, ...(node.Plans ?? []).flatMap(flatten)];
}

/** Two scans of a table can meet its rows in different orders, since one joins another that is under way. */
function dependsOnOrder({
  'Node Type': type,
  'Subplan Name': subplan,
  Output = [],
  Plans,
}: PlanNode): string | undefined {
  if (type === 'WindowAgg') return 'a window function';
  if (type === 'Sample Scan') return 'TABLESAMPLE';
  // The planner has its own LIMIT for a MAX.
  if (type === 'Limit') return subplan?.startsWith('InitPlan') ? undefined : 'LIMIT';
  const isSorted = (value: string): boolean => Plans?.[0]?.['Sort Key']?.includes(value) ?? false;
  return type === 'Unique' && !Output.every(isSorted) ? 'DISTINCT' : undefined;
}
