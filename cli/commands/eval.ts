import { runStatement } from '../../databases/mysql/run-statement';
import { toolHelp } from '../output/help';
import { log } from '../output/log';
import { ResultTable } from '../output/result-table';
import { parseEvalLine, serverLogin } from '../translate/server-line';
import { interruption } from './interruption';

const CHUNK_CHARACTERS = 64 * 1024;

export async function runEval(args: string[]): Promise<void> {
  const line = parseEvalLine(args);
  if (line === 'help') return console.log(toolHelp('eval'));
  for (const warning of line.warnings) log('WARN', warning);

  let table: ResultTable | undefined;
  let affectedRows = 0;
  let unwritten = '';
  for await (const reply of runStatement(
    (await serverLogin(line)) as Parameters<typeof runStatement>[0],
    line.job,
    interruption(),
  )) {
    if ('fields' in reply) {
      unwritten += table?.rule ?? '';
      table = new ResultTable(reply.fields);
      unwritten += table.header;
    } else if ('values' in reply) unwritten += table?.row(reply.values);
    else ({ affectedRows } = reply);
    if (unwritten.length < CHUNK_CHARACTERS) continue;
    await write(unwritten);
    unwritten = '';
  }
  if (table) await write(unwritten + table.rule);
  // Sqoop's own words, which scripts look for.
  else log('INFO', `${affectedRows} row(s) updated.`);
}

/** Waits for a slow reader, and not for one that has left. */
function write(text: string): Promise<unknown> {
  return new Promise((resolve) => process.stdout.write(text, resolve));
}
