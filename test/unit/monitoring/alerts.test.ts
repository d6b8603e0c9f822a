import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { expect, test } from 'vitest';

const ROOT = join(__dirname, '../../..');

test.each([
  ['check', join(ROOT, 'dist/alerts.yml')],
  ['test', join(__dirname, 'alerts.test.yml')],
])('the alert rules pass promtool %s rules', (command, file) => {
  const { status, stdout, stderr } = spawnSync(join(ROOT, 'scripts/promtool.sh'), [command, 'rules', file]);
  expect([status, `${stdout}`], `${stderr}`).toEqual([0, expect.stringContaining('SUCCESS')]);
});
