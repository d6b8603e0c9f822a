import { randomUUID } from 'node:crypto';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Client } from '@temporalio/client';
import { expect, type TestContext } from 'vitest';
import { recordIdOf } from '../../../activities/run-record';
import { decant, type Finished } from '../../support/decant';

/** A name whose Schedule is gone when the test ends. */
export function jobName(client: Client, test: TestContext): string {
  const name = `test-${randomUUID()}`;
  test.onTestFinished(async () => {
    await Promise.allSettled([name, recordIdOf(name)].map((id) => client.schedule.getHandle(id).delete()));
  });
  return name;
}

export async function job(...args: string[]): Promise<Finished> {
  const finished = await decant(['job', ...args]);
  expect(finished.code, finished.stderr).toBe(0);
  return finished;
}

/** The one line of a command that fails. */
export async function refusal(...args: string[]): Promise<string> {
  const { code, stderr } = await decant(['job', ...args]);
  expect([code, stderr.trim().split('\n').length], stderr).toEqual([1, 1]);
  return stderr;
}

export function linesIn(dir: string): string[] {
  const parts = readdirSync(dir).filter((name) => name.startsWith('part'));
  return parts.flatMap((name) => readFileSync(join(dir, name), 'utf8').split('\n').filter(Boolean)).sort();
}
