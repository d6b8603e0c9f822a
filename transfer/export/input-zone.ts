import type { Session } from '../../databases/mysql/session';
import { inTimeZone, readZoneRules } from '../../databases/mysql/zone-rules';
import { blame } from '../../databases/statements';
import type { ZoneRules } from '../../job/columns';
import { DecantError } from '../../job/errors';
import type { TargetTable } from '../../job/export-steps';
import type { Access } from '../../lake/access';
import type { ListedFile } from './input';
import { directoryOf, findInputCommit } from './input-commit';

const FIELD = 'destination.timeZone';

/** The target, with the rules by which its times are converted. */
export async function withZones(session: Session, target: TargetTable): Promise<TargetTable> {
  if (!target.columns.some(({ kind }) => kind === 'timestamp' || kind === 'datetime')) return target;
  const read = (): Promise<ZoneRules> => readZoneRules(session);
  const own = await read();
  if (target.inputZone === undefined) return { ...target, zones: { input: own } };
  return { ...target, zones: { input: await blame(FIELD, inTimeZone(session, target.inputZone, read)), session: own } };
}

/** The zone in which an import wrote these files' TIMESTAMP values, if it recorded one. */
export async function findInputZone(access: Access, files: ListedFile[]): Promise<string | undefined> {
  const dirsByZone = new Map<string | undefined, string>();
  for (const dir of new Set(files.map(directoryOf))) {
    dirsByZone.set((await findInputCommit(access, dir))?.timeZone, dir);
  }
  if (dirsByZone.size <= 1) return [...dirsByZone.keys()][0];
  const found = [...dirsByZone].map(([zone, dir]) => `${dir} is in ${zone ?? "the server's"}`).join(', and ');
  const message = `The input's TIMESTAMP values are in different zones: ${found}. Export each by itself, or give \`${FIELD}\`.`;
  throw new DecantError('Refused', message, FIELD);
}
