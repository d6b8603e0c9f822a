import { DecantError } from '../../job/errors';
import { type Disposition, spell } from '../flags/flag';
import type { FlagName } from '../flags/flag-table';
import { explainAbsence } from '../flags/other-tools';
import { flagsOf, type ToolName } from '../flags/tools';
import { CommandLine } from '../parser/command-line';
import { defineJob } from '../saved-jobs/define-job';
import { SAVABLE, type SavableName } from '../saved-jobs/tools';
import { differencesOf } from '../translate/differences';
import { parseExportLine } from '../translate/export-line';
import { parseImportAllLine } from '../translate/import-all-line';
import { parseCreateHiveTableLine, parseImportLine } from '../translate/import-line';
import { type JobLine, parseJobLine } from '../translate/job-line';
import { parseMergeLine } from '../translate/merge-line';
import { parseEvalLine, parseListingLine } from '../translate/server-line';
import { usageError } from '../usage-error';

/** It holds no value from the line, since any may be a password. */
export interface Verdict {
  flags: { flag: string; status: Disposition; reason?: string }[];
  differences: string[];
  notes: string[];
  /** Absent if the line can run. */
  refusal?: string;
}

type Parse = (args: string[]) => { warnings: string[] } | 'help';

/** The parsers that the tools themselves use, none of which connects or reads a password. */
const PARSERS: Partial<Record<ToolName, Parse>> = {
  import: parseImportLine,
  'import-all-tables': parseImportAllLine,
  export: parseExportLine,
  'create-hive-table': parseCreateHiveTableLine,
  merge: parseMergeLine,
  eval: parseEvalLine,
  'list-tables': (args) => parseListingLine('list-tables', args),
  'list-databases': (args) => parseListingLine('list-databases', args),
};

/** Sqoop finds these services through Hadoop's configuration. `needs` holds flags and tools. */
const ADDRESSES = [
  { needs: ['hive-import', 'hcatalog-table', 'create-hive-table'], flag: 'hs2-url', variable: 'DECANT_HIVE_URL' },
  { needs: ['hbase-table'], flag: 'hbase-url', variable: 'DECANT_HBASE_URL' },
] as const;

/** Judges a Sqoop command line, from its tool's name on. */
export function checkLine([tool = '', ...args]: string[]): Verdict {
  const verdict: Verdict = { flags: [], differences: [], notes: [] };
  try {
    const absence = explainAbsence(tool);
    if (absence) verdict.notes.push(absence);
    else if (tool === 'job') checkJob(args, verdict);
    else if (Object.hasOwn(PARSERS, tool))
      checkTool(tool as ToolName, args, PARSERS[tool as ToolName] as Parse, verdict);
    else if (tool !== 'help' && tool !== 'version') {
      throw usageError(`${/^[a-z][a-z-]*$/.test(tool) ? tool : 'The first argument'} is not one of Sqoop's tools.`);
    }
    return verdict;
  } catch (error) {
    if (!(error instanceof DecantError)) throw error;
    // A flag that is honoured as a rule may be refused for its value, or for its company.
    const [culprit] = /(?<!\S)--?[A-Za-z][\w-]*/.exec(error.message) ?? [];
    const flags = verdict.flags.map((each) =>
      each.flag === culprit && each.status !== 'refused' ? { flag: each.flag, status: 'refused' as const } : each,
    );
    return { ...verdict, flags, refusal: error.message };
  }
}

function checkTool(tool: ToolName, args: string[], parse: Parse, verdict: Verdict): void {
  const line = new CommandLine(tool, args);
  for (const [name, flag] of flagsOf(tool)) {
    if (!line.has(name)) continue;
    const isOverridden = line.has(flag.unless as FlagName);
    const status = isOverridden ? 'ignored' : flag.disposition;
    const reason = isOverridden ? `--${flag.unless} overrides it.` : flag.about;
    verdict.flags.push({ flag: spell(name, flag), status, ...(status !== 'honoured' && { reason }) });
  }
  const parsed = parse(args);
  if (parsed === 'help') return;
  verdict.differences.push(...differencesOf(tool, line));
  addWarnings(parsed.warnings, verdict);
  for (const { needs, flag, variable } of ADDRESSES) {
    const isNeeded = needs.some((name) => name === tool || line.has(name as FlagName));
    if (isNeeded && !line.has(flag) && !process.env[variable]) {
      verdict.notes.push(`Where the line runs, it needs --${flag}, ${variable} or a worker that has the address.`);
    }
  }
}

/** A warning may say that, on this line, a flag has no effect. */
function addWarnings(warnings: string[], { flags, notes }: Verdict): void {
  for (const warning of warnings) {
    const idle = flags.find(({ flag }) => warning.startsWith(`${flag} is ignored`));
    if (idle?.status === 'honoured') Object.assign(idle, { status: 'ignored', reason: warning });
    if (!idle) notes.push(warning);
  }
}

function checkJob(args: string[], verdict: Verdict): void {
  const line = parseJobLine(args);
  if (line === 'help') return;
  verdict.flags.push(...line.flags.map((name) => ({ flag: `--${name}`, status: 'honoured' as const })));
  for (const each of verdict.flags.filter(({ flag }) => flag.startsWith('--meta-'))) {
    Object.assign(each, { status: 'ignored', reason: 'Saved jobs are kept in Temporal.' });
  }
  if (line.action === 'create') {
    if (Object.hasOwn(SAVABLE, line.tool ?? ''))
      checkTool(line.tool as SavableName, line.args, () => defineJob(line), verdict);
    else defineJob(line);
  } else if (line.action !== 'list') {
    verdict.notes.push("The saved job is not looked up. One from Sqoop's metastore must be created again in Decant.");
    checkOverrides(line, verdict);
  }
}

/** The job's tool is not known from here, so these flags pass if any tool that can be saved takes them. */
function checkOverrides({ action, args }: JobLine, verdict: Verdict): void {
  if (action !== 'exec' && action !== 'backfill') return;
  const takes = (tool: ToolName): boolean => {
    try {
      new CommandLine(tool, args).applyDispositions();
      return true;
    } catch {
      return false;
    }
  };
  const tool = (Object.keys(SAVABLE) as SavableName[]).find(takes) ?? 'import';
  const onlyFlags: Parse = () => {
    new CommandLine(tool, args).applyDispositions();
    return 'help';
  };
  checkTool(tool, args, onlyFlags, verdict);
}
