import { flagError, usageError } from '../usage-error';

export const JOB_HELP = `Usage: decant job --create NAME [--cron EXPR | --every 15m] -- TOOL [flags]
       decant job --apply FILE [--dry-run] [--prune] [--config FILE] [--force]
       decant job --exec NAME [-- flags]
       decant job (--list | --dump | --show NAME | --delete NAME)
       decant job NAME --set-last-value VALUE [--step STEP]
       decant job NAME --backfill FROM TO [-- flags]

Saves jobs as Temporal Schedules, and runs them. TOOL is import, export, verify or one for all tables.

  --apply FILE                Make the saved jobs match a YAML file. If any job is invalid, none is changed.
  --dry-run                   With --apply, show the difference and change nothing.
  --prune                     With --apply, delete the jobs that have left the file.
  --config FILE               With --apply, check the jobs against a worker's configuration.
  --force                     With --apply, make the changes that it has refused as risky.
  --dump                      Print the saved jobs as a file for --apply.
  --create NAME               Save the command line that follows "--", without running it.
  --cron EXPR                 Run it on \`decant worker\` at these times, such as '0 2 * * *'.
  --every DURATION            Run it there at this interval, such as 90s, 15m, 2h or 1d.
  --schedule-time-zone ZONE   The zone of --cron and of {{date}}. UTC by default.
  --overdue-after DURATION    Have \`decant status\` fail once the job has gone this long without a success.
  --task-queue QUEUE          With --create, the queue of scheduled runs: decant by default.
                              With --exec or --backfill, hand the run to that queue's workers.
                              With --config, check only that queue's jobs.
  --exec NAME                 Run it now. Flags after "--" replace the saved ones, for this run.
  --list                      List the saved jobs.
  --show NAME                 Print its options, its cursor, its last runs and its next.
  --delete NAME               Remove it. Its data and cursor stay. A mirror's replication slot is dropped,
                              for which it takes --task-queue, or --username and a password, as --exec does.
  --set-last-value VALUE      Move its cursor.
  --step STEP                 With --set-last-value, the step whose cursor moves.
  --backfill FROM TO          Run it for each day or scheduled time from FROM to TO, in order.
  --meta-connect URL          Ignored.`;

/** How many values each flag takes. */
const ARITY = {
  create: 1,
  exec: 1,
  show: 1,
  delete: 1,
  list: 0,
  apply: 1,
  dump: 0,
  step: 1,
  backfill: 2,
  'set-last-value': 1,
  cron: 1,
  every: 1,
  'schedule-time-zone': 1,
  'overdue-after': 1,
  'meta-connect': 1,
  'meta-username': 1,
  'meta-password': 1,
  help: 0,
};
/** Only --apply takes these as its own. Beside another action, --dry-run is for the import or export. */
const APPLY_ARITY = { 'dry-run': 0, prune: 0, force: 0, config: 1, 'task-queue': 1 };
type JobFlag = keyof typeof ARITY | keyof typeof APPLY_ARITY;

const ACTIONS = ['create', 'backfill', 'exec', 'show', 'delete', 'list', 'apply', 'dump'] as const;
const TRIGGER_FLAGS: JobFlag[] = ['cron', 'every', 'schedule-time-zone', 'overdue-after'];
/** --delete may need them, to drop a mirror's slot. */
const LOGIN_FLAGS = ['--task-queue', '--username', '--password', '--password-file'];

export interface Trigger {
  cron?: string;
  every?: string;
  zone?: string;
}

export interface ApplyOptions {
  path: string;
  configPath?: string;
  /** Whose workers have that configuration. */
  taskQueue?: string;
  dryRun: boolean;
  prune: boolean;
  force: boolean;
}

export interface JobLine {
  action: (typeof ACTIONS)[number] | 'set-last-value';
  /** Empty for `list`, `apply` and `dump`. */
  name: string;
  /** Of `create`: the word after `--`. */
  tool?: string;
  /** For the import or export, from either side of `--`. */
  args: string[];
  /** The names of its own flags that were given. */
  flags: string[];
  trigger: Trigger;
  overdueAfter?: string;
  lastValue?: string;
  step?: string;
  apply?: ApplyOptions;
  /** Of `backfill`. */
  range: string[];
  warnings: string[];
}

/** Reads what follows `job`. */
export function parseJobLine(argv: string[]): JobLine | 'help' {
  const end = argv.includes('--') ? argv.indexOf('--') : argv.length;
  const flags = new Map<JobFlag, string[]>();
  const others = takeFlags(argv.slice(0, end), Object.keys(ARITY) as JobFlag[], flags);
  const before = takeFlags(others, flags.has('apply') ? (Object.keys(APPLY_ARITY) as JobFlag[]) : [], flags);
  const after = takeFlags(argv.slice(end + 1), [...TRIGGER_FLAGS, 'help'], flags);
  if (flags.has('help')) return 'help';
  const value = (flag: JobFlag): string | undefined => flags.get(flag)?.[0];

  const action = readAction(flags);
  const named = value('create') ?? value('exec') ?? value('show') ?? value('delete');
  const name = ['list', 'apply', 'dump'].includes(action)
    ? ''
    : checkName(named ?? (before[0]?.startsWith('-') ? undefined : before.shift()));
  const tool = action === 'create' ? after.shift() : undefined;
  const args = [...before, ...after];
  if (!['create', 'exec', 'backfill'].includes(action)) refuseArguments(action, args);

  const path = value('apply');
  const switches = { dryRun: flags.has('dry-run'), prune: flags.has('prune'), force: flags.has('force') };
  const hasMetastore = [...flags.keys()].some((flag) => flag.startsWith('meta-'));
  return {
    action,
    name,
    tool,
    args,
    flags: [...flags.keys()],
    trigger: { cron: value('cron'), every: value('every'), zone: value('schedule-time-zone') },
    overdueAfter: value('overdue-after'),
    lastValue: value('set-last-value'),
    step: value('step'),
    apply:
      path === undefined
        ? undefined
        : { path, configPath: value('config'), taskQueue: value('task-queue'), ...switches },
    range: flags.get('backfill') ?? [],
    warnings: hasMetastore ? ['--meta-connect is ignored. Saved jobs are kept in Temporal.'] : [],
  };
}

/** Moves the `wanted` flags into `found`, and returns the other arguments. */
function takeFlags(args: string[], wanted: JobFlag[], found: Map<JobFlag, string[]>): string[] {
  const others: string[] = [];
  const queue = [...args];
  for (let token = queue.shift(); token !== undefined; token = queue.shift()) {
    const [, word, attached] = /^--?([^=]+)(?:=(.*))?$/s.exec(token) ?? [];
    const flag = wanted.find((each) => each === word);
    if (!flag) {
      others.push(token);
      continue;
    }
    if (found.has(flag)) throw flagError(`--${flag}`, `is given twice. Remove one.`);
    if (attached !== undefined) queue.unshift(attached);
    const arity = { ...ARITY, ...APPLY_ARITY }[flag];
    const values = queue.splice(0, arity);
    if (values.length < arity || values.some((each) => each.startsWith('--'))) {
      throw flagError(`--${flag}`, `needs ${flag === 'backfill' ? 'two dates, the first and the last' : 'a value'}.`);
    }
    found.set(flag, values);
  }
  return others;
}

function readAction(flags: Map<JobFlag, string[]>): JobLine['action'] {
  // Beside --backfill, --exec only names the job.
  const [first, second] = ACTIONS.filter((each) => flags.has(each) && !(each === 'exec' && flags.has('backfill')));
  if (second) throw flagError(`--${first}`, `cannot be combined with --${second}. Remove one of them.`);
  const action = first ?? (flags.has('set-last-value') ? 'set-last-value' : undefined);
  if (!action)
    throw usageError(
      'Give --create, --apply, --exec, --list, --dump, --show, --delete, --set-last-value or --backfill.',
    );
  if (flags.has('set-last-value') && ['create', 'list', 'delete', 'apply', 'dump'].includes(action)) {
    throw flagError('--set-last-value', `cannot be combined with --${action}. A new job takes --last-value.`);
  }
  if (flags.has('step') && !flags.has('set-last-value')) throw flagError('--step', 'goes only with --set-last-value.');
  if (flags.has('task-queue') && !flags.has('config'))
    throw flagError('--task-queue', 'goes with --apply only beside --config. Give the jobs a taskQueue in the file.');
  const misplaced = TRIGGER_FLAGS.find((flag) => flags.has(flag));
  if (misplaced && action !== 'create') throw flagError(`--${misplaced}`, `goes only with --create.`);
  return action;
}

/** The name goes into Temporal's queries and into logs. */
export function checkName(name: string | undefined): string {
  if (name === undefined) throw usageError('Name the job first, as in: decant job NAME --set-last-value 100.');
  if (/^[^\p{C}'"\\]{1,200}$/u.test(name)) return name;
  throw usageError("A job's name has 1 to 200 characters, with no quote, backslash or control character.");
}

/** Wrapper scripts put --verbose and Hadoop's properties on every line. */
function refuseArguments(action: string, args: string[]): void {
  const isLogin = (token: string, i: number): boolean =>
    token === '-P' || LOGIN_FLAGS.includes(token.split('=')[0] as string) || LOGIN_FLAGS.includes(args[i - 1] ?? '');
  const isIdle = (token: string, i: number): boolean => /^(--verbose$|-D)/.test(token) || args[i - 1] === '-D';
  if (args.every((token, i) => isIdle(token, i) || (action === 'delete' && isLogin(token, i)))) return;
  throw flagError(`--${action}`, `takes no other arguments. See decant job --help.`);
}
