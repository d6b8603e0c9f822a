import { describe, expect, test } from 'vitest';
import { checkLine } from '../../../cli/commands/check';
import { expandOptionsFiles } from '../../../cli/parser/options-file';
import { fileWith, type Line, parse, refusal } from './lines';

test.each<[Line, object]>([
  ['-table t --m 2', { source: { table: 't' }, parallelism: 2 }],
  ['--table=t -m=2', { source: { table: 't' }, parallelism: 2 }],
  ['-table=t -m2 --z', { source: { table: 't' }, parallelism: 2, format: { compression: 'gzip' } }],
  ['--e $CONDITIONS --target-dir /d', { source: { query: '$CONDITIONS' } }],
  [['-eSELECT a=1 $CONDITIONS', '--target-dir', '/d'], { source: { query: 'SELECT a=1 $CONDITIONS' } }],
  ['--table a --table b -m 2 --num-mappers 3', { source: { table: 'a' }, parallelism: 2 }],
  ['--table "t" --where=a="b"', { source: { table: 't', where: 'a="b"' } }],
  [`--table 't' --null-string "`, { source: { table: "'t'" }, format: { nullText: '"' } }],
  ['--table t --null-string - --null-non-string -1', { format: { nullText: '-', nullOther: '-1' } }],
  ['--table t --null-string=-zero', { format: { nullText: '-zero' } }],
  [['', '--table', 't', '', '--null-string', '', ''], { format: { nullText: '' } }],
])('reads %j', (line, job) => {
  expect(parse(line).job).toMatchObject(job);
});

test.each<[Line, string]>([
  ['--table', '--table needs a value'],
  ['--table --append', '--table needs a value'],
  ['--table t --where --dry-run', '--where needs a value'],
  ['--table t --null-string -zero', '--null-string=<text>'],
  ['--table t --where -- x', '--where needs a value'],
  ['--table t --append=false', '--append takes no value'],
  ['--table t -m four', '--num-mappers needs a whole number'],
  ['--table t --fetch-size 1e3', '--fetch-size needs a whole number'],
  ['--tabel t', 'Unknown flag --tabel. Did you mean --table?'],
  ['--Table t', 'Did you mean --table?'],
  ['---table t', 'Did you mean --table?'],
  ['--target /d', 'Did you mean --target-dir?'],
  ['--split_by id', 'Did you mean --split-by?'],
  ['-escape-by x', 'Did you mean --escaped-by?'],
  ['--m4', 'Did you mean --num-mappers?'],
  ['--staging-table s', 'Unknown flag --staging-table.'],
  ['–table t', 'typographic dash'],
  [['--table t'], 'next line'],
  ['--table t --where a = 1', 'Unexpected argument after --where'],
  ['--table t -- --dry-run', '--dry-run has no effect after "--"'],
  ['--table t --options-file f', 'cannot hold --options-file'],
])('refuses %j', (line, message) => {
  expect(refusal(line)).toContain(message);
});

test.each<[Line]>([
  ['--pasword=hunter'],
  ['--pasword hunter'],
  ['--passwordhunter'],
  ['--password:hunter'],
  ['--secret=hunter'],
  [['--password hunter']],
  ['-phunter'],
  ['-Phunter'],
  ['-P hunter'],
  ['-P=hunter'],
  ['-P --hunter'],
  ['--password my hunter'],
  ['--password my --hunter'],
  ['--password -ehunter'],
  ['--username --pasword hunter'],
  ['jdbc:mysql://etl:hunter@db/shop'],
  ['--driver jdbc:mysql://etl:hunter@db/shop'],
  ['--table t --direct -- -phunter'],
  ['--table t --direct -- --password=hunter'],
  ['--table t --direct -- hunter'],
])('keeps the password out of the refusal of %j', (line) => {
  expect(refusal(line)).not.toContain('hunter');
});

test('--help needs no other flag', () => {
  expect(checkLine(['import', '--hive-import', '--as-sequencefile', '--help']).refusal).toBeUndefined();
});

describe('options files', () => {
  const expand = (content: string | Buffer) => expandOptionsFiles(['--options-file', fileWith(content)]);

  test.each<[string | Buffer, string[]]>([
    ['SELECT a \\\n  FROM t', ['SELECT a FROM t']],
    ["d >= '2024-01-01'", ["d >= '2024-01-01'"]],
    ['# note\n\n  --table  \nt # kept\n', ['--table', 't # kept']],
    ['a\\\n# note\n\nb', ['ab']],
    [`" a "\n'\\t'\n"'b'"\n""`, [' a ', '\\t', "'b'", '']],
    ['\ufeffimport\r\na \\\r\nb\r\n\r\n', ['import', 'a b']],
    [Buffer.from('\ufeff--table\r\n東\r\n', 'utf16le'), ['--table', '東']],
  ])('reads %j', (content, args) => {
    expect(expand(content)).toEqual(args);
  });

  test.each<[string | Buffer, RegExp]>([
    ["--where\nd > '2024-01-01'", /Malformed option in .*, line 2/],
    ['"hunter', /quote at one end/],
    ['"', /quote at one end/],
    ['"hunter \\\nb"', /line 1. A quoted value cannot continue/],
    ['hunter\\\n\n', /Nothing follows/],
    [Buffer.from('caf\xe9', 'latin1'), /not UTF-8/],
  ])('refuses %j', (content, message) => {
    expect(() => expand(content)).toThrow(message);
    expect(() => expand(content)).not.toThrow('hunter');
  });

  test('stand anywhere, any number of times', () => {
    const argv = ['--options-file', fileWith('import'), '-z', `--options-file=${fileWith('-m\n2')}`, '--json'];
    expect(expandOptionsFiles(argv)).toEqual(['import', '-z', '-m', '2', '--json']);
  });

  test('must be named, and exist', () => {
    expect(() => expandOptionsFiles(['--options-file'])).toThrow('needs the path');
    expect(() => expandOptionsFiles(['--options-file', '/no/such'])).toThrow('Cannot read the options file /no/such');
  });
});
