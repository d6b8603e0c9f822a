import { DecantError } from '../job/errors';
import { runToExit } from './exit';
import { explainAbsence, toolInName } from './flags/other-tools';
import { expandOptionsFiles } from './parser/options-file';

interface Command {
  about: string;
  /** Loads its code only when it runs, since Temporal's takes most of a second. */
  run(args: string[]): Promise<void>;
}

const control = (action: 'status' | 'pause' | 'resume' | 'cancel' | 'throttle', about: string): Command => ({
  about,
  run: async (args) => (await import('./commands/control.js')).runControl(action, args),
});

const listing = (tool: 'list-tables' | 'list-databases', about: string): Command => ({
  about,
  run: async (args) => (await import('./commands/list.js')).runListing(tool, args),
});

const COMMANDS: Record<string, Command> = {
  import: {
    about: 'Copy a table or query from a database into a directory or a Hive table.',
    run: async (args) => (await import('./commands/import.js')).runImport(args),
  },
  'import-all-tables': {
    about: 'Import every table and view of a database.',
    run: async (args) => (await import('./commands/import-all-tables.js')).runImportAll(args),
  },
  export: {
    about: 'Copy files or a Hive table into a database table, all or nothing.',
    run: async (args) => (await import('./commands/export.js')).runExport(args),
  },
  'create-hive-table': {
    about: 'Create a Hive table like a database table.',
    run: async (args) => (await import('./commands/create-hive-table.js')).runCreateHiveTable(args),
  },
  verify: {
    about: "Compare an import's directory with its table or query.",
    run: async (args) => (await import('./commands/verify.js')).runVerify(args),
  },
  rollback: {
    about: 'Bring back the table that an export replaced.',
    run: async (args) => (await import('./commands/rollback.js')).runRollback(args),
  },
  job: {
    about: 'Save an import or export, and run it by hand or on a schedule.',
    run: async (args) => (await import('./commands/job.js')).runJob(args),
  },
  merge: {
    about: "Lay one directory's rows over another's.",
    run: async (args) => (await import('./commands/merge.js')).runMerge(args),
  },
  eval: {
    about: 'Run one SQL statement, and print its result.',
    run: async (args) => (await import('./commands/eval.js')).runEval(args),
  },
  'list-tables': listing('list-tables', "Name a database's tables and views."),
  'list-databases': listing('list-databases', "Name a server's databases."),
  check: {
    about: 'Say whether a Sqoop command line can run, connecting to nothing.',
    run: async (args) => (await import('./commands/check.js')).runCheck(args),
  },
  status: control('status', 'Show how far a run has come.'),
  pause: control('pause', 'Stop a run reading and writing, until it is resumed.'),
  resume: control('resume', 'Continue a paused run.'),
  throttle: control('throttle', "Change a run's connections or speed."),
  cancel: control('cancel', 'End a run. It publishes nothing more.'),
  worker: {
    about: 'Run the jobs on a task queue.',
    run: async (args) => (await import('./commands/worker.js')).runWorker(args),
  },
  server: {
    about: 'Start, stop or show the local Temporal server.',
    run: async (args) => (await import('./commands/server.js')).runServer(args),
  },
};

const HELP = ['help', '--help', '-h'];

function usage(): string {
  const commands = Object.entries(COMMANDS).map(([name, { about }]) => `  ${name.padEnd(19)}${about}`);
  return `Usage: decant COMMAND [flags]\n\n${commands.join('\n')}\n\nRun decant COMMAND --help for its flags.`;
}

async function main(argv: string[]): Promise<void> {
  const [name, ...args] = expandOptionsFiles(argv);
  if (name === undefined) throw new DecantError('InvalidJob', `Name a command.\n\n${usage()}`);
  if (HELP.includes(name)) return args[0] && !HELP.includes(args[0]) ? main([args[0], '--help']) : console.log(usage());
  if (['version', '--version'].includes(name)) return console.log(`Decant ${require('../package.json').version}`);
  const absence = explainAbsence(name);
  if (absence) return console.log(absence);

  const command = Object.hasOwn(COMMANDS, name) ? COMMANDS[name] : undefined;
  // A word that is not a plain name may be a misplaced flag, with a password in it.
  const shown = /^[a-z][a-z-]*$/.test(name) ? name : 'The first argument';
  if (!command) throw new DecantError('InvalidJob', `${shown} is not a command of Decant.\n\n${usage()}`);
  await command.run(args);
}

runToExit(main([...toolInName(process.argv[1] as string), ...process.argv.slice(2)]));
