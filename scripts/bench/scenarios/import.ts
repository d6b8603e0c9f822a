import { clients } from '../contenders/client';
import { decantImport } from '../contenders/decant';
import { mydumper } from '../contenders/mydumper';
import { connectorx, duckdb } from '../contenders/python';
import { sparkParquet, sparkText } from '../contenders/spark';
import { sqoopDirectImport, sqoopImport } from '../contenders/sqoop';
import type { ImportTask } from '../contenders/tasks';
import { wire } from '../contenders/wire';
import { item, largeValues, wide } from '../data/samples';
import type { Table } from '../data/table';
import type { Contender } from '../measure/race';
import { importTask, LARGE, memoryTarget, type Scenario, SMALL, spell, timeTarget } from './scenario';

const WIDE_ROWS = 140_000;
const LARGE_VALUES = 300;
const AHEAD = 'Ahead of every peer';

type Peer = (task: ImportTask) => Contender;

export interface Format {
  name: string;
  flags: string[];
  fastest: Peer;
  second: Peer;
  /** Several times as slow as those two, so they run only in `ordinaryImport`. */
  onJvm: Peer[];
}

export const TEXT: Format = {
  name: 'text',
  flags: [],
  fastest: mydumper,
  second: clients,
  onJvm: [sqoopDirectImport, sqoopImport, sparkText],
};

export const PARQUET: Format = {
  name: 'Parquet',
  flags: ['--as-parquetfile'],
  fastest: duckdb,
  second: connectorx,
  onJvm: [sparkParquet],
};

export function ordinaryImport({ name, flags, fastest, second, onJvm }: Format): Scenario {
  return async ({ work, scaled }) => {
    const task = await importTask(item(scaled(SMALL)), work);
    const decant = decantImport('Decant', task, ...flags);
    const peers = [fastest, second, ...onJvm].map((peer) => peer(task));
    return {
      title: `${spell(scaled(SMALL))} rows to ${name}`,
      contenders: [decant, await wire(task), ...peers],
      targets: [timeTarget(AHEAD, decant, 1, peers)],
    };
  };
}

export function largeImport({ name, flags, fastest }: Format): Scenario {
  return async ({ work, scaled }) => {
    const task = await importTask(item(scaled(LARGE)), work);
    const [decant, floor] = [decantImport('Decant', task, ...flags), await wire(task)];
    return {
      title: `${spell(scaled(LARGE))} rows to ${name}`,
      contenders: [decant, floor, fastest(task)],
      targets: [timeTarget('Within 1.25 times the wire', decant, 1.25, [floor]), memoryTarget(decant, 1000)],
    };
  };
}

function shaped(shape: string, sample: (rows: number) => Table, rows: number, format: Format): Scenario {
  return async ({ work, scaled }) => {
    const task = await importTask(sample(scaled(rows)), work);
    const decant = decantImport('Decant', task, ...format.flags);
    const peers = [format.fastest(task), format.second(task)];
    return {
      title: `${shape} to ${format.name}`,
      contenders: [decant, ...peers],
      targets: [timeTarget(AHEAD, decant, 1, peers)],
    };
  };
}

export const wideImport = (format: Format): Scenario => shaped('200 columns', wide, WIDE_ROWS, format);
export const valuesImport = (format: Format): Scenario => shaped('1 MB values', largeValues, LARGE_VALUES, format);

export const tenRows: Scenario = async ({ work }) => {
  const task = await importTask(item(10), work);
  const [decant, sqoop] = [decantImport('Decant', task), sqoopImport(task)];
  return {
    title: '10 rows to text',
    contenders: [decant, sqoop],
    targets: [timeTarget("0.15 of Sqoop's time", decant, 0.15, [sqoop])],
  };
};
