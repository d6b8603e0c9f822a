import { builtFile } from '../workers/built-files';
import { runCheck } from './commands/check';
import { checkInstead } from './commands/check-instead';
import { runControl } from './commands/control';
import { runJob } from './commands/job';
import { runServer } from './commands/server';
import { runCreateHiveTable, runEval, runListing, runRollback } from './commands/small-tools';
import { runStatus } from './commands/status';
import { runArguments, runMerge } from './commands/transfer';
import { runVerify } from './commands/verify';
import { runWorker } from './commands/worker';
import { runToExit } from './exit';
import { explainAbsence, TOOLS, type ToolName, toolInName } from './flags/tools';
import { toolHelp } from './output/help';
import { CommandLine } from './parser/command-line';
import { expandOptionsFiles } from './parser/options-file';
import { usageError } from './usage-error';

const USAGE = `Usage: decant COMMAND [flags]

  import             Copy a table or query from a database into a directory, Hive, HBase or Iceberg.
  import-all-tables  Import every table of a database.
  export             Copy files, or a table of Hive, HBase or Iceberg, into a database table.
  export-all-tables  Export several related tables as one change.
  create-hive-table  Create a Hive table like a database table.
  verify             Compare an import's directory or Iceberg table with its source.
  rollback           Bring back the tables that an export replaced.
  job                Save an import or export, and run it by hand or on a schedule.
  merge              Lay one directory's rows over another's.
  eval               Run one SQL statement, and print its result.
  list-tables        Name a database's tables.
  list-databases     Name a server's databases.
  check              Say whether a Sqoop command line can run, connecting to nothing.
  status             Show how each saved job stands, or how far a run has come.
  pause              Stop a run reading and writing, until it is resumed.
  resume             Continue a paused run.
  throttle           Change a run's connections or speed.
  cancel             End a run. It publishes nothing more.
  worker             Run the jobs on a task queue.
  server             Start, stop or show the local Temporal server.

Run decant COMMAND --help for its flags.`;

/** Each is called from a function of its own, since the bundle loads a module as soon as one of its names is used. */
const COMMANDS: Record<string, (args: string[]) => Promise<void>> = {
  'create-hive-table': (args) => runCreateHiveTable(args),
  verify: (args) => runVerify(args),
  rollback: (args) => runRollback(args),
  job: (args) => runJob(args),
  merge: (args) => runMerge(args),
  eval: (args) => runEval(args),
  'list-tables': (args) => runListing('list-tables', args),
  'list-databases': (args) => runListing('list-databases', args),
  check: (args) => runCheck(args),
  status: (args) => runStatus(args),
  worker: (args) => runWorker(args),
  server: (args) => runServer(args),
};
for (const tool of ['import', 'import-all-tables', 'export', 'export-all-tables'] as const) {
  COMMANDS[tool] = (args) => runArguments(tool, args);
}
for (const action of ['pause', 'resume', 'throttle', 'cancel'] as const) {
  COMMANDS[action] = (args) => runControl(action, args);
}

const HELP = ['help', '--help', '-h'];
const VERSION = ['version', '--version'];

let words = [...toolInName(process.argv[1] as string), ...process.argv.slice(2)];

/** Judged from the bare words, since the failure may be that they cannot be parsed. */
function wantsJson(): boolean {
  // The line that `check` is given has flags of its own.
  return (words[0] === 'check' ? words.slice(1, 2) : words).some((word) => /^--?json$/.test(word));
}

/** Whoever sets it to something else may mean either, and must not get a real run by a guess. */
function isCheckOnly(): boolean {
  const value = (process.env.DECANT_CHECK ?? '').trim();
  if (/^(|0|false|no|off)$/i.test(value)) return false;
  if (/^(1|true|yes|on)$/i.test(value)) return true;
  throw usageError('DECANT_CHECK must be 1, to check each call in place of running it, or 0. Nothing has run.');
}

async function main(argv: string[]): Promise<void> {
  if (isCheckOnly() && ![...HELP, ...VERSION, 'check'].includes(argv[0] ?? 'help')) {
    return checkInstead(argv);
  }
  words = expandOptionsFiles(argv);
  return dispatch(words);
}

async function dispatch([name, ...args]: string[]): Promise<void> {
  if (name === undefined) throw usageError(`Name a command.\n\n${USAGE}`);
  if (HELP.includes(name))
    return args[0] && !HELP.includes(args[0]) ? dispatch([args[0], '--help']) : console.log(USAGE);
  if (VERSION.includes(name)) return console.log(`Decant ${require(builtFile('../package.json')).version}`);
  const absence = explainAbsence(name);
  if (absence) return console.log(absence);

  const command = Object.hasOwn(COMMANDS, name) ? COMMANDS[name] : undefined;
  // A word that is not a plain name may be a misplaced flag, with a password in it.
  const shown = /^[a-z][a-z-]*$/.test(name) ? name : 'The first argument';
  if (!command) throw usageError(`${shown} is not a command of Decant.\n\n${USAGE}`);
  const tool = Object.hasOwn(TOOLS, name) ? (name as ToolName) : undefined;
  if (tool && new CommandLine(tool, args).has('help')) return console.log(toolHelp(tool));
  await command(args);
}

runToExit(main(words), wantsJson);
