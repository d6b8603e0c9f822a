import type { FieldPacket } from 'mysql2';
import { repeatsTimes } from '../../bytes/zone-clock';
import type { Column } from '../../job/columns';
import { DecantError } from '../../job/errors';
import type { RowSink } from '../../job/row-sink';
import type { PreparedSelect, RowGate, RowStream } from '../database';
import { markAsCopying } from '../statements';
import { toColumn } from './columns';
import { prepareWithInstants } from './instant-columns';
import { findLegacyCharsets, refuseUnconverted } from './legacy-charsets';
import type { Session } from './session';
import { executePacket } from './wire/protocol';
import { ResultReader } from './wire/result-reader';
import { readZoneRules } from './zone-rules';

/** Warnings of a value that was cut (1260), made NULL for its size (1301) or given a `?` (1977), or of lost rows (1931). */
const LOSSES = [1260, 1301, 1977, 1931];

/** Reads by the binary protocol, which costs the server less than text and carries a FLOAT whole. */
export async function prepareSelect(
  session: Session,
  sql: string,
  tinyIntAsBoolean?: boolean,
  gate?: RowGate,
): Promise<PreparedSelect> {
  const plain = await session.prepare(markAsCopying(sql));
  const fields = gate ? plain.columns.slice(0, -1) : plain.columns;
  const { zeroDates, yearAsDate } = session.login;
  const rules = { zeroDates, isPlainYear: yearAsDate === false };
  const columns = fields.map((field): Column => ({ ...toColumn(field, tinyIntAsBoolean), ...rules }));
  const indexesOf = (kind: Column['kind']): number[] => [...columns.keys()].filter((i) => columns[i]?.kind === kind);

  const timestamps = indexesOf('timestamp');
  const zone = timestamps.length > 0 ? await readZoneRules(session) : undefined;
  for (const index of timestamps) (columns[index] as Column).zone = zone;
  const instants = zone && repeatsTimes(zone) ? timestamps : [];
  const ambiguous = instants.map((index) => fields[index] as FieldPacket);
  const id = ambiguous.length > 0 ? await prepareWithInstants(session, sql, ambiguous) : plain.id;

  const texts = indexesOf('text');
  const charsets = texts.length > 0 ? await findLegacyCharsets(session, sql) : [];
  const watched = texts.filter((index) => charsets[index]);

  return {
    columns,
    start(sink: RowSink): RowStream {
      const result = new ResultReader(fields, sink, gate, columns, instants, watched);
      const receive = session.sendRaw(executePacket(id), (chunk) => result.push(chunk));
      let warning: string | undefined;
      return {
        get rows(): number {
          return result.rows;
        },
        get heldBytes(): number {
          return result.heldBytes;
        },
        get warning(): string | undefined {
          return warning;
        },
        async read(enough: () => boolean): Promise<boolean> {
          if (await receive(enough)) return true;
          if (result.warnings > 0) warning = await readWarning(session);
          const suspects = result.marked.map((i) => ({
            name: fields[i]?.name as string,
            charset: charsets[i] as string,
          }));
          if (suspects.length > 0) await refuseUnconverted(session, sql, fields, suspects);
          return false;
        },
      };
    },
  };
}

async function readWarning(session: Session): Promise<string | undefined> {
  const warnings = await session.query('SHOW WARNINGS');
  const loss = warnings.find(({ Code }) => LOSSES.includes(Number(Code)));
  if (loss) {
    const advice = "Change `source.query`, or the server's limit if it names one.";
    throw new DecantError('BadValue', `MySQL sent less than the query selects: ${loss.Message}. ${advice}`);
  }
  const first = warnings.find(({ Level }) => Level !== 'Note');
  return first && `MySQL warned while reading: ${first.Message}`;
}
