import { decantImport } from '../contenders/decant';
import { type LocalDestination, localFolder } from '../data/destinations';
import { expectFiles } from '../data/digests';
import { item } from '../data/samples';
import { Table } from '../data/table';
import { type Contender, runUntimed } from '../measure/race';
import { importTask, type Scenario, type Setting, SMALL, spell } from './scenario';

interface Merge {
  rows: number;
  merging: Contender;
  afresh: Contender;
  cleanUp(): void;
}

/** Loads a copy of `item` and then changes 1% of its rows, spread evenly. */
export async function mergeOfEdits({ work, scaled }: Setting, destination: LocalDestination): Promise<Merge> {
  const { database, rows } = item(scaled(SMALL));
  database.sql('CREATE OR REPLACE TABLE edited (PRIMARY KEY (id), KEY (modify_time)) SELECT * FROM item');
  const table = new Table(database, 'edited', rows);
  const flags = ['--incremental', 'lastmodified', '--check-column', 'modify_time', '--merge-key', 'id'];
  const task = await importTask(table, work, { destination, check: (dir, reader) => checkEdited(dir, reader) });

  await runUntimed(decantImport('The first load', task, ...flags));
  const restore = await destination.keep(`${work}/first-load`);
  database.sql('UPDATE edited SET state = state + 1, modify_time = NOW() WHERE id % 100 = 0');
  const checkEdited = await expectFiles(table, work);
  return {
    rows,
    merging: { ...decantImport('Decant, `--merge-key`', task, ...flags), reset: restore },
    afresh: decantImport('Decant, importing afresh', task),
    cleanUp: () => void database.sql('DROP TABLE edited'),
  };
}

export const merge: Scenario = async (setting) => {
  const { rows, merging, afresh, cleanUp } = await mergeOfEdits(setting, localFolder(setting.work));
  return { title: `A merge of 1% into ${spell(rows)} rows`, contenders: [merging, afresh], cleanUp };
};
