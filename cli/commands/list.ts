import { listDatabases, listTables } from '../../databases/mysql/catalog';
import { withSession } from '../../databases/mysql/session';
import { toolHelp } from '../output/help';
import { log } from '../output/log';
import { type ListingTool, parseListingLine, serverLogin } from '../translate/server-line';
import { interruption } from './interruption';

const LISTINGS = { 'list-tables': listTables, 'list-databases': listDatabases };

export async function runListing(tool: ListingTool, args: string[]): Promise<void> {
  const line = parseListingLine(tool, args);
  if (line === 'help') return console.log(toolHelp(tool));
  for (const warning of line.warnings) log('WARN', warning);
  const names = await withSession(await serverLogin(line), {}, interruption(), LISTINGS[tool]);
  process.stdout.write(names.map((name) => `${name}\n`).join(''));
}
