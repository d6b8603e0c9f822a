// HttpFS is a gateway that speaks WebHDFS, but ignores the option that keeps a rename from nesting. This stands in for it.
import { posix } from 'node:path';
import { cannot, fileInTheWay, type MoveOutcome } from '../store';

export interface HttpFsCalls {
  find(path: string): Promise<{ type: string } | undefined>;
  /** Moves into a directory that is in the way. False for any other obstacle. */
  rename(from: string, to: string): Promise<boolean>;
}

export async function moveWithoutNesting(
  { find, rename }: HttpFsCalls,
  from: string,
  to: string,
  action: string,
): Promise<MoveOutcome> {
  const isTaken = await find(to);
  const source = await find(from);
  if (!source) return 'missing';
  if (isTaken) return 'taken';

  // Older releases give no file ids. But a path that the source lacks appears under `to` only if it lands one level down.
  const name = posix.basename(from);
  let absent = name;
  while (await find(`${from}/${absent}`)) absent += `/${name}`;

  if (await rename(from, to)) {
    // Another program may have made the directory since the look above.
    if (!(await find(`${to}/${absent}`))) return 'moved';
    const nested = posix.join(to, name);
    if (await rename(nested, from)) return 'taken';
    throw cannot('Refused', action, `it landed in ${nested}. Move it back, and run again.`);
  }
  if (!(await find(from)) || !(await hasParent({ find }, to, action))) return 'missing';
  if (await find(to)) return 'taken';
  throw cannot('Refused', action, 'HDFS declined, and gave no reason.');
}

export async function hasParent({ find }: Pick<HttpFsCalls, 'find'>, path: string, action: string): Promise<boolean> {
  const parent = await find(posix.dirname(path));
  if (parent?.type === 'FILE') throw fileInTheWay(action);
  return parent !== undefined;
}
