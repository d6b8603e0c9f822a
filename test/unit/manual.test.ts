// Holds the manual together: its links, its table of pages, its error codes and the flags in its commands.
import { spawnSync } from 'node:child_process';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { flagsOf, TOOLS, type ToolName } from '../../cli/flags/tools';

const DOCS = readdirSync('docs')
  .filter((name) => name.endsWith('.md'))
  .map((name) => `docs/${name}`);
const MANUAL = ['README.md', ...DOCS];
const CODE_BLOCK = /^ *```[\s\S]*?^ *```/gm;

function read(path: string): string {
  return readFileSync(path, 'utf8');
}

/** The first group of each match. */
function findAll(text: string, pattern: RegExp): string[] {
  return [...text.matchAll(pattern)].map(([, found]) => found as string);
}

function proseOf(page: string): string {
  return read(page).replace(CODE_BLOCK, '');
}

/** As GitHub makes them: a repeated heading gets -1, then -2. */
function anchorsOf(page: string): string[] {
  const names = findAll(proseOf(page), /^#+ (.*)/gm).map((heading) =>
    heading
      .toLowerCase()
      .replace(/[^\p{L}\d _-]/gu, '')
      .replaceAll(' ', '-'),
  );
  return names.map((name, index) => {
    const earlier = names.slice(0, index).filter((each) => each === name).length;
    return earlier > 0 ? `${name}-${earlier}` : name;
  });
}

/** The text after each `decant` in the page's code, to the end of that shell command and without its quoted values. */
function commandsOf(page: string): string[] {
  const code = [...(read(page).match(CODE_BLOCK) ?? []), ...findAll(proseOf(page), /`([^`]+)`/g)].join('\n');
  return findAll(code.replaceAll('\\\n', ' '), /(?<![\w.-])decant ([a-z].*)/g).map(
    (line) => line.replace(/'[^']*'|"[^"]*"/g, '').split(/ [|#]|&&|; /)[0] as string,
  );
}

function flagsIn(text: string): string[] {
  return findAll(text, /(?<![\w-])--([a-z][a-z\d-]*)/g);
}

/** The commands that have no table of flags list theirs in their help. */
function flagsOfCommand(command: string): string[] {
  if (command in TOOLS) return [...flagsOf(command as ToolName).keys()];
  if (command === 'verify') return flagsOfCommand('import');
  const { status, stdout } = spawnSync(process.execPath, ['dist/cli/main.js', command, '--help'], { encoding: 'utf8' });
  return status === 0 ? ['help', ...flagsIn(stdout)] : [];
}

test('every relative link leads to a file, and to a heading in it', () => {
  const links = ['CHANGELOG.md', ...MANUAL].flatMap((page) =>
    findAll(proseOf(page), /\]\((?![a-z]+:)([^)\s]+)\)/g).map((link) => ({ page, link })),
  );
  const broken = links.filter(({ page, link }) => {
    const [file, anchor] = link.split('#');
    const target = file ? join(dirname(page), file) : page;
    return !existsSync(target) || (anchor !== undefined && !anchorsOf(target).includes(anchor));
  });
  expect(links.length).toBeGreaterThan(100);
  expect(broken).toEqual([]);
});

test("every page is in the README's table", () => {
  const listed = findAll(read('README.md').split('\n## Manual\n')[1] as string, /\]\((docs\/[\w-]+\.md)\)/g);
  expect(DOCS.filter((page) => !listed.includes(page))).toEqual([]);
});

test('docs/errors.md has a section for each error code, and for no other', () => {
  const codes = findAll(read('job/errors.ts'), /^ {2}\| '(\w+)'/gm);
  expect(findAll(read('docs/errors.md'), /^## (.*)/gm).sort()).toEqual(codes.sort());
});

test('every flag that a decant command shows is one that the command takes', () => {
  const shown = MANUAL.flatMap((page) =>
    commandsOf(page).flatMap((line) => {
      // `job` and `check` pass on what follows their `--`, to the tool that it names or to a saved job's.
      const [own = '', passed = ''] = /^(job|check) /.test(line) ? line.split(/ -- (.*)/) : [line];
      const tool = /^(?:sqoop )?([a-z][a-z-]*)/.exec(passed)?.[1];
      const parts = [
        { text: own, commands: own.split(' ', 1) },
        { text: passed, commands: tool ? [tool] : ['import', 'export'] },
      ];
      return parts.flatMap(({ text, commands }) => flagsIn(text).map((flag) => ({ page, commands, flag })));
    }),
  );
  const named = [...new Set(shown.flatMap(({ commands }) => commands))];
  const known = new Map(named.map((command) => [command, flagsOfCommand(command)]));
  expect(shown.length).toBeGreaterThan(100);
  expect(shown.filter(({ commands, flag }) => !commands.some((each) => known.get(each)?.includes(flag)))).toEqual([]);
});
