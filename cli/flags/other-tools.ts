import { basename } from 'node:path';
import { usageError } from '../usage-error';

/** They move no data, so they succeed, and a script that calls one goes on. */
const NEEDLESS_TOOLS = new Map([
  [
    'codegen',
    'codegen is not needed, and wrote nothing. Decant runs no Java: it reads the columns at each run and ignores ' +
      '--jar-file and --class-name. Give the delimiters of this line to the import, export or merge that used its class.',
  ],
  [
    'metastore',
    'metastore is not needed, and started nothing. Saved jobs are kept in Temporal, so every machine that reaches ' +
      'the same namespace shares them. See decant job --help.',
  ],
]);

/** Why one of Sqoop's tools is not needed, if that is so. Fails for the one that is needed and missing. */
export function explainAbsence(tool: string): string | undefined {
  if (tool !== 'import-mainframe') return NEEDLESS_TOOLS.get(tool);
  throw usageError(
    'import-mainframe is not supported. It fetches data sets by FTP, and Decant moves database tables. ' +
      'Fetch them with an FTP client and hdfs dfs -put.',
  );
}

/** The tool that a link such as `sqoop-import` stands for, as arguments. */
export function toolInName(program: string): string[] {
  return /^sqoop-([a-z-]+)$/.exec(basename(program))?.slice(1) ?? [];
}
