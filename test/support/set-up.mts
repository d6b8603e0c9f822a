// Runs before any test, however vitest was started: builds if the source has changed, and starts the services needed.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync, readFileSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import type { TestProject } from 'vitest/node';
import { chosenServers } from './matrix.mts';
import { neededServices } from './needed-services.mts';

/** The first and last files that a build writes. */
const BUILT = ['dist/index.js', 'dist/bundles/modules.bin'];

const changedAt = (path: string) => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;

async function run(program: string, ...args: string[]) {
  const [code] = await once(spawn(program, args, { stdio: ['ignore', 2, 2] }), 'exit');
  if (code !== 0) throw new Error(`${program} ${args.join(' ')} failed.`);
}

async function buildIfStale() {
  const roots: string[] = JSON.parse(readFileSync('tsconfig.json', 'utf8')).include;
  const folders = roots.filter((root) => statSync(root).isDirectory());
  // Folders count too, since deleting a file changes only its folder.
  const below = folders.flatMap((root) => readdirSync(root, { recursive: true }).map((name) => join(root, `${name}`)));
  const sources = ['tsconfig.json', 'package.json', 'package-lock.json', ...roots, ...below];
  if (Math.max(...sources.map(changedAt)) < Math.min(...BUILT.map(changedAt))) return;
  rmSync('dist', { recursive: true, force: true });
  await run('npm', 'run', '--silent', 'build');
}

/** A schema that has tables, or in which none can be made, is refused once, before any test. */
async function checkGivenServer() {
  const [{ openGivenServer }, { DATABASE_KINDS, traitsOf }] = await Promise.all([
    import('./given-server.js'),
    import('./kinds.js'),
  ]);
  const { connect, drop } = await openGivenServer(traitsOf(DATABASE_KINDS[0]));
  await (await connect())('CREATE TABLE trial (n INT)').finally(drop);
}

export default async function setUp(project: TestProject) {
  const start = (...names: string[]) => run('scripts/services/main.sh', 'start', ...names);
  if (process.env.DECANT_TEST_SERVER) {
    return checkGivenServer().catch(({ message }) => {
      console.error(message);
      process.exit(1);
    });
  }
  // Vitest calls this for the whole run, and then for each project that has tests in it.
  const server = chosenServers().find(({ name }) => name === project.name);
  if (server) return start(...server.services);
  const services = new Set(project.vitest.state.getPaths().flatMap(neededServices));
  project.onTestsRerun(buildIfStale);
  await Promise.all([buildIfStale(), services.size > 0 && start(...services)]);
}
