import { DecantError } from '../../job/errors';
import type { Access } from '../../lake/access';
import type { ListedFile } from './input';
import { directoryOf, findInputCommit } from './input-commit';

const FIELD = 'destination.timeZone';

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
