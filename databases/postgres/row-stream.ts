import { DecantError } from '../../job/errors';
import type { PreparedSelect, RowGate } from '../database';
import type { PostgresSession } from './session';

export async function prepareCopy(_session: PostgresSession, _sql: string, _gate?: RowGate): Promise<PreparedSelect> {
  throw new DecantError('Refused', "Decant cannot read PostgreSQL's rows yet.");
}
