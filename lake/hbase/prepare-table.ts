import { DecantError } from '../../job/errors';
import type { HBaseDestination } from '../../job/hbase';
import type { Access } from '../access';
import { Gateway } from './client/gateway';
import { createFamily, findMissing, requireNamespace } from './client/schema';
import { HBASE } from './client/url';

/** Makes sure that the table and its family exist or, in a preview, that the run would create them. */
export async function prepareTable(
  access: Access,
  table: HBaseDestination,
  isPreview: boolean,
  signal: AbortSignal,
): Promise<void> {
  const gateway = new Gateway(access.login(HBASE), signal);
  const missing = await findMissing(gateway, table);
  if (!missing) return;
  if (!table.create) {
    const message = `${missing}. Give \`destination.hbase.create: true\` to create it.`;
    throw new DecantError('NotFound', message, 'destination.hbase.table');
  }
  await requireNamespace(gateway, table);
  if (!isPreview) await createFamily(gateway, table);
}
