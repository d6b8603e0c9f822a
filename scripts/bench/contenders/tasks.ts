import type { Destination } from '../data/destinations';
import type { FilesCheck } from '../data/digests';
import type { Reader } from '../data/readers';
import type { Table } from '../data/table';
import type { Command } from '../measure/execute';
import type { Contender } from '../measure/race';

interface Task {
  table: Table;
  /** The same for every contender. */
  connections: number;
  /** A folder for scratch files. */
  work: string;
}

export interface ImportTask extends Task {
  /** Narrows the table, for the tools that take Sqoop's `--query`. */
  filter?: string;
  destination: Destination;
  check: FilesCheck;
}

export interface ExportTask extends Task {
  /** The folder of `files`, which have tabs between values and `\N` for NULL. */
  dir: string;
  files: string[];
  reset(): void;
  check(): void;
}

export function importingPeer(name: string, task: ImportTask, reader: Reader, ...commands: Command[]): Contender {
  const { destination } = task;
  return {
    name,
    isPeer: true,
    commands,
    reset: () => destination.clear(),
    async check(): Promise<void> {
      await destination.fetch?.(destination.dir);
      await task.check(destination.dir, destination.reader ?? reader);
    },
  };
}

export function exportingPeer(name: string, { reset, check }: ExportTask, ...commands: Command[]): Contender {
  return { name, isPeer: true, commands, reset, check };
}
