import { decantImport } from '../contenders/decant';
import type { ImportTask } from '../contenders/tasks';
import type { Destination } from '../data/destinations';
import { item } from '../data/samples';
import type { Table } from '../data/table';
import type { Contender } from '../measure/race';
import { importTask, type Scenario, spell } from './scenario';

/** An import into some destination, beside the same rows to local text. */
export function importInto(
  name: string,
  rows: number,
  open: (work: string, table: Table) => Destination,
  ...peers: ((task: ImportTask) => Contender)[]
): Scenario {
  return async ({ work, scaled }) => {
    const local = await importTask(item(scaled(rows)), work);
    const task = { ...local, destination: open(work, local.table) };
    return {
      title: `${spell(scaled(rows))} rows to ${name}`,
      contenders: [
        decantImport('Decant', task),
        decantImport('Decant, to local text', local),
        ...peers.map((peer) => peer(task)),
      ],
      cleanUp: () => task.destination.clear(),
    };
  };
}
