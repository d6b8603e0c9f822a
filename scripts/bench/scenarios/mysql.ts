import { decantExport, decantImport } from '../contenders/decant';
import { item } from '../data/samples';
import type { Table } from '../data/table';
import type { Contender } from '../measure/race';
import { useService } from '../services';
import { dropCopy, exportTask } from './export';
import { importTask, type Scenario, SMALL, spell } from './scenario';

/** The same job of Decant's on MySQL 8.4 and on MariaDB. */
function onBoth(job: string, contender: (name: string, table: Table, work: string) => Promise<Contender>): Scenario {
  return async ({ work, scaled }) => {
    const { port, processId } = useService('mysql');
    const [mysql, mariadb] = [item(scaled(SMALL), port), item(scaled(SMALL))];
    return {
      title: `${spell(scaled(SMALL))} rows ${job}`,
      contenders: [
        { ...(await contender('Decant, MySQL 8.4', mysql, work)), serverId: processId },
        await contender('Decant, MariaDB', mariadb, work),
      ],
      cleanUp: () => [mysql, mariadb].forEach(dropCopy),
    };
  };
}

export const mysqlText = onBoth('to text', async (name, table, work) =>
  decantImport(name, await importTask(table, work)),
);

export const mysqlExport = onBoth('into an empty table', async (name, table, work) =>
  decantExport(name, await exportTask(table, work)),
);
