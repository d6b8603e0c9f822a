import { HOST, PORT } from '../data/database';
import { snappyParquet } from '../data/readers';
import type { Command } from '../measure/execute';
import type { Contender } from '../measure/race';
import { install, PEER_FILES } from './install';
import { type ImportTask, importingPeer } from './tasks';

export function pythonScript(script: string, ...args: string[]): Command {
  return { argv: [`${install('python')}/venv/bin/python`, `${PEER_FILES}/python/${script}`, ...args] };
}

/** Each script has its library's settings. */
function python(name: string, script: string, task: ImportTask): Contender {
  const { table, connections, destination } = task;
  const argument = JSON.stringify({
    host: HOST,
    port: PORT,
    database: table.database.name,
    table: table.name,
    ranges: table.ranges(connections),
    dir: destination.dir,
  });
  return importingPeer(name, task, snappyParquet, pythonScript(script, argument));
}

export const duckdb = (task: ImportTask): Contender => python('DuckDB', 'duckdb_to_parquet.py', task);

export const connectorx = (task: ImportTask): Contender =>
  python('ConnectorX with PyArrow', 'connectorx_to_parquet.py', task);

export const pyarrowRewrite = (task: ImportTask, source: string): Contender =>
  importingPeer('PyArrow', task, snappyParquet, pythonScript('pyarrow_rewrite.py', source, task.destination.dir));
