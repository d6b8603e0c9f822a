import { withConnection } from '../../databases/drivers';
import { toolHelp } from '../output/help';
import { log } from '../output/log';
import { type ListingTool, parseListingLine, serverLogin } from '../translate/server-line';
import { interruption } from './interruption';

export async function runListing(tool: ListingTool, args: string[]): Promise<void> {
  const line = parseListingLine(tool, args);
  if (line === 'help') return console.log(toolHelp(tool));
  for (const warning of line.warnings) log('WARN', warning);
  const names = await withConnection(await serverLogin(line), line.job, interruption(), ({ catalog }) =>
    tool === 'list-tables' ? catalog.listTables() : catalog.listDatabases(),
  );
  process.stdout.write(names.map((name) => `${name}\n`).join(''));
}
