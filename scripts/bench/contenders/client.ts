import { clientText } from '../data/readers';
import type { Contender } from '../measure/race';
import { type ExportTask, exportingPeer, type ImportTask, importingPeer } from './tasks';

/** A client for each connection. With --quick it prints rows as they arrive, and does not gather them first. */
export function clients(task: ImportTask): Contender {
  const { table, connections, destination } = task;
  const commands = table.ranges(connections).map((range, i) => ({
    argv: table.database.client('--quick', '--execute', `SELECT * FROM ${table.name} WHERE ${range}`),
    stdout: `${destination.dir}/${i}.tsv`,
  }));
  return importingPeer('`mariadb` clients', task, clientText, ...commands);
}

/** The least that an export can cost: a client for each file, side by side, with no check of a value. */
export function loadData(task: ExportTask): Contender {
  const { database, name } = task.table;
  const commands = task.files.map((file) => ({
    argv: database.client('--local-infile', '--execute', `LOAD DATA LOCAL INFILE '${file}' INTO TABLE ${name}`),
  }));
  return { ...exportingPeer('`LOAD DATA`, side by side', task, ...commands), isPeer: false };
}
