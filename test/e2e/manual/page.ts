// Follows a page of the manual as a reader would: saves its files, runs its commands and compares what they print.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { expect } from 'vitest';
import { type Cleanup, DECANT, tempDir } from '../../support/decant';

interface Block {
  section: string;
  language: string;
  text: string;
  /** The `text` block that follows a command. */
  output?: string;
}

const HEADING_OR_BLOCK = /^## ([^\n]+)|^(<!-- not run: [^\n]+ -->\n\n)?```(\w*)\n(.*?)^```$/gms;

function readBlocks(markdown: string): Block[] {
  const blocks: Block[] = [];
  let section = '';
  for (const [, heading, notRun, language, text] of markdown.matchAll(HEADING_OR_BLOCK)) {
    const last = blocks.at(-1);
    if (heading) section = heading;
    else if (language === 'text' && last?.language === 'sh' && !last.output) last.output = text;
    else if (!notRun) blocks.push({ section, language, text });
  }
  return blocks;
}

/** Times differ from run to run, and with them the widths of a table's columns. */
const withoutTimes = (text: string) =>
  text.replace(/(\d+ min )?[\d.]+ (seconds|s)\b( ago)?|\bnow\b/g, 'TIME').replace(/ +/g, ' ');

/** The page's lines in their order, with any others between them. `…` stands for any text. */
function shortened(output: string): RegExp {
  const escaped = withoutTimes(output.trim()).replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');
  return new RegExp(`${escaped.replaceAll('…', '.*').replaceAll('\n', ' ?\n[^]*')} ?$`, 'm');
}

/** `places` has what stands in this test for each of the page's addresses and paths. The first that matches is used. */
export function openPage(test: Cleanup, path: string, places: Record<string, string>, more: NodeJS.ProcessEnv) {
  const root = tempDir(test);
  const all = { ...places, '/etc/': `${root}/etc/`, '/usr/local/bin/': `${root}/bin/` };
  const pattern = new RegExp(Object.keys(all).join('|').replaceAll('.', '\\.'), 'g');
  const markdown = readFileSync(path, 'utf8');
  const pending = readBlocks(markdown.replace(pattern, (place) => all[place]));
  // A block that is indented, or fenced in another way, would be passed over.
  expect(markdown.replace(HEADING_OR_BLOCK, '')).not.toMatch(/```|~~~/);
  test.onTestFinished(() => expect(pending, 'the blocks that were never run').toEqual([]));

  function save(file: string, text: string): void {
    mkdirSync(dirname(resolve(root, file)), { recursive: true });
    writeFileSync(resolve(root, file), text, { mode: 0o700 });
  }
  save('bin/decant', `#!/bin/sh\nexec '${process.execPath}' '${DECANT}' "$@"\n`);
  save('shell-state', '');
  const env = { ...process.env, PATH: `${root}/bin:${process.env.PATH}`, ...more };

  /** Commands share one terminal, so a `cd` or an `export` lasts. */
  async function shell(commands: string) {
    const script = `exec 2>&1; . ${root}/shell-state\n${commands}\n{ export -p; echo "cd $PWD"; } >${root}/state.$$; mv ${root}/state.$$ ${root}/shell-state`;
    const child = spawn('bash', ['-e', '-c', script], {
      cwd: root,
      env,
      detached: true,
      stdio: ['ignore', 'pipe', 'ignore'],
    });
    test.onTestFinished(() => void (child.exitCode === null && process.kill(-child.pid, 'SIGKILL')));
    const [chunks, [code]] = await Promise.all([child.stdout.toArray(), once(child, 'close')]);
    const output = Buffer.concat(chunks).toString();
    expect(code, `${commands}\n${output}`).toBe(0);
    return output;
  }

  /** Follows the next block of a section, and gives its text. A file's first line is a comment with its name. */
  async function next(section: string): Promise<string> {
    const index = pending.findIndex((block) => block.section === section);
    expect(index, `another block under "${section}"`).not.toBe(-1);
    const [{ language, text, output }] = pending.splice(index, 1);
    if (language === 'sh') {
      const printed = await shell(text);
      if (output) expect(withoutTimes(printed)).toMatch(shortened(output));
    } else {
      expect(text).toMatch(/^# \S+\n/);
      save(text.slice(2, text.indexOf('\n')), text);
    }
    return text;
  }

  /** Follows the rest of each section. */
  async function follow(...sections: string[]): Promise<void> {
    for (const section of sections) {
      do await next(section);
      while (pending.some((block) => block.section === section));
    }
  }
  return { root, save, shell, next, follow };
}
