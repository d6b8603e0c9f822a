import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { flagsOf, nameFlags, TOOLS, type ToolName } from '../../../cli/flags/tools';
import { toolHelp } from '../../../cli/output/help';
import { mentionField } from '../../../job/errors';
import { importJobSchema } from '../../../job/import-job';
import { flagDocs } from '../../../scripts/write-flag-docs';

test('docs/flags.md is current (npm run build && node dist/scripts/write-flag-docs.js)', () => {
  expect(readFileSync('docs/flags.md', 'utf8')).toBe(flagDocs());
});

test('help has every flag, and the whole meaning of each honoured one, within 100 columns', () => {
  const help = toolHelp('import');
  const words = help.split(/\s+/);
  for (const [name, flag] of flagsOf('import')) {
    expect(words).toContain(`${flag.oneDash ? '-' : '--'}${name}`);
    if (flag.disposition === 'honoured') expect(words.join(' ')).toContain(flag.about);
  }
  expect(help).not.toMatch(/.{101}/);
});

test.each([
  ['Set `split.by` or lower `job.parallelism`.', 'Set --split-by or lower --num-mappers.'],
  ['`destination.ifExists: replace`, `destination.ifExists: append`', '--delete-target-dir, --append'],
  ['`destination.ifExists`', '--delete-target-dir or --append'],
  ['`job.parallelism: 1`', '--num-mappers 1'],
  ['`format.delimiters.escape`', '--escaped-by'],
  ['`format.replaceDelimiters`', '--hive-drop-import-delims or --hive-delims-replacement'],
  ['`columnTypes.price`, `source.columns.0`', '--map-column-java, --columns'],
  ['`destination.blockSize`', '-D dfs.blocksize'],
  ['INDEX ON `validate` (`runDate`)', 'INDEX ON `validate` (`runDate`)'],
  ['INDEX ON `shop`.`source` (`constructor`)', 'INDEX ON `shop`.`source` (`constructor`)'],
])('names the flags in %s', (message, expected) => {
  expect(nameFlags(message, 'import')).toBe(expected);
});

test('each field that a flag sets is recognised in a message', () => {
  for (const tool of Object.keys(TOOLS) as ToolName[]) {
    for (const field of [...flagsOf(tool).values()].flatMap((flag) => flag.fields ?? [])) {
      expect(nameFlags(mentionField(field), tool)).toMatch(/^-/);
    }
  }
});

test('every field of a job has a flag', () => {
  type Schema = { oneOf?: Schema[]; properties?: Record<string, Schema> };
  const fields = ({ properties, oneOf }: Schema, path: string[]): string[] =>
    oneOf
      ? oneOf.flatMap((each) => fields(each, path))
      : properties
        ? Object.entries(properties).flatMap(([key, each]) => fields(each, [...path, key]))
        : [path.join('.')];
  const all = fields(z.toJSONSchema(importJobSchema, { io: 'input' }) as Schema, []);
  expect(all).toContain('format.delimiters.escape');
  const setByCommand = ['oneOff', 'reset.to', 'reset.at', 'name', 'createdAt', 'journalDir'].map(
    (field) => `incremental.${field}`,
  );
  expect(all.filter((field) => !nameFlags(mentionField(field), 'import').startsWith('-'))).toEqual(setByCommand);
});
