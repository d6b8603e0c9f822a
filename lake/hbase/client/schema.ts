import { DecantError } from '../../../job/errors';
import type { HBaseTable } from '../../../job/hbase';
import { type Gateway, tablePath } from './gateway';
import type { KeyRange } from './scan';

/** Says what is missing, if the table or its family is. */
export async function findMissing(gateway: Gateway, { table, family }: HBaseTable): Promise<string | undefined> {
  const path = `${tablePath(table)}/schema`;
  const { body } = await gateway.send<{ ColumnSchema: { name: string }[] }>('GET', path, undefined, [404]);
  if (!body) return `HBase has no table ${table}`;
  const families = body.ColumnSchema.map(({ name }) => name);
  if (families.includes(family)) return undefined;
  return `The HBase table ${table} has no column family ${family}, only ${families.join(', ')}`;
}

/** The gateway would report a missing one as a passing fault. */
export async function requireNamespace(gateway: Gateway, { table }: HBaseTable): Promise<void> {
  const [namespace] = tablePath(table).split(':');
  if (namespace === 'default') return;
  const { body } = await gateway.send<{ Namespace: string[] }>('GET', 'namespaces');
  if (body?.Namespace.includes(namespace as string)) return;
  throw new DecantError('NotFound', `HBase has no namespace ${namespace}. Create it in HBase's shell first.`);
}

/** Only for a family that is missing, since this resets the settings of one that exists. A PUT would drop all others. */
export async function createFamily(gateway: Gateway, { table, family }: HBaseTable): Promise<void> {
  await gateway.send('POST', `${tablePath(table)}/schema`, { name: table, ColumnSchema: [{ name: family }] });
}

/** Ranges that cover every key once, even if the list was taken while a region was splitting or offline. */
export async function readRegions(gateway: Gateway, { table }: HBaseTable): Promise<KeyRange[]> {
  const { body } = await gateway.send<{ Region: Partial<KeyRange>[] }>('GET', `${tablePath(table)}/regions`);
  const starts = [...new Set(['', ...(body?.Region ?? []).map(({ startKey }) => startKey ?? '')])];
  starts.sort((a, b) => Buffer.from(a, 'base64').compare(Buffer.from(b, 'base64')));
  return starts.map((startKey, index) => ({ startKey, endKey: starts[index + 1] ?? '' }));
}
