// A worker's secrets may be in files that are rewritten while it runs. So each login reads its files again.
import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';

export const LOGIN_SECRETS = ['password', 'token', 'credential'] as const;
type Secret = (typeof LOGIN_SECRETS)[number];

/** Plain data, so that a thread reads the file too, however long ago its step was handed the login. */
export interface WithSecrets extends Partial<Record<Secret, string>> {
  secretFile?: { path: string; holds: Secret };
}

const REWRITE_MS = 2000;
const RECHECK_MS = 50;

/** Files that stayed empty or missing, for which no login waits again until they are back. */
const gone = new Set<string>();

export function readSecretFile(path: string): string {
  return new TextDecoder().decode(readFileSync(path)).replace(/\r?\n$/, '');
}

/** Puts what the file holds now into the login. False if it is empty or cannot be read, and the last secret stays. */
export function rereadSecret(login: WithSecrets): boolean {
  if (!login.secretFile) return true;
  const { path, holds } = login.secretFile;
  try {
    const secret = readSecretFile(path);
    if (secret === '') return !login[holds];
    login[holds] = secret;
    gone.delete(path);
    return true;
  } catch {
    return false;
  }
}

/** Call before each use of a secret. It waits for a file that is being rewritten, since the last secret may be void by now. */
export async function renewSecret(login: WithSecrets): Promise<void> {
  const path = login.secretFile?.path as string;
  for (let waitedMs = 0; !rereadSecret(login) && !gone.has(path); waitedMs += RECHECK_MS) {
    if (waitedMs >= REWRITE_MS) gone.add(path);
    else await sleep(RECHECK_MS);
  }
}
