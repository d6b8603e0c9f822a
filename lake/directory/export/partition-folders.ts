// Hive, Spark, PyArrow and DuckDB leave a partition's columns out of its files, and name folders by them: `dt=2024-03-09`.

import { ForwardingSink } from '../../../formats/rules/forwarding-sink';
import { READERS } from '../../../formats/text/read/row-feeder';
import type { Column } from '../../../job/columns';
import { DecantError } from '../../../job/errors';
import type { TargetTable } from '../../../job/export-steps';
import { type RowSink, ValueError } from '../../../job/row-sink';
import { HIVE_UNION_FOLDER } from '../../../stores/nested-datasets';
import { NULL_PARTITION, valueOfFolder } from '../../partition-names';

/** Tez also gives each branch of a UNION ALL a folder. */
export function isPartitionFolder(name: string): boolean {
  return name.indexOf('=') > 0 || HIVE_UNION_FOLDER.test(name);
}

/** The folder that holds the partitions, given any one of them. Neither ends in a slash. */
export function tableFolderOf(dir: string): string {
  const folders = dir.split('/');
  return folders.slice(0, folders.findLastIndex((name) => !isPartitionFolder(name)) + 1).join('/') || '/';
}

/** The partition folders above a file, by their keys in lower case. */
export function partitionsOf(url: string): Map<string, string> {
  const dir = url.slice(0, url.lastIndexOf('/'));
  const folders = dir.slice(tableFolderOf(dir).length).split('/');
  const keyOf = (folder: string): string => valueOfFolder(`=${folder.split('=')[0]}`).toLowerCase();
  return new Map(folders.filter((folder) => folder.includes('=')).map((folder) => [keyOf(folder), folder]));
}

/** Puts the columns that folders fill after those that the files hold. */
export function withFolderColumns(target: TargetTable, keys: string[]): TargetTable {
  const isKey = ({ name }: Column): boolean => keys.some((key) => key.toLowerCase() === name.toLowerCase());
  const filled = target.columns.filter(isKey).map((column) => ({ ...column, fromFolder: true }));
  return { ...target, columns: [...target.columns.filter((column) => !isKey(column)), ...filled] };
}

/** Ends each of a file's rows with the values of its folders, for the columns from `first` on. */
export class PartitionSink extends ForwardingSink {
  readonly #feeders: (() => void)[];

  constructor(next: RowSink, url: string, columns: Column[], first: number) {
    super(next);
    const folders = partitionsOf(url);
    this.#feeders = columns.slice(first).map((column, index) => {
      const feed = feederOf(next, first + index, column, folders.get(column.name.toLowerCase()));
      return () => {
        try {
          feed();
        } catch (error) {
          if (!(error instanceof ValueError)) throw error;
          const message = `The folder of ${url}, column ${column.name}: ${error.message}`;
          throw Object.assign(new DecantError('BadValue', message, error.field), { cause: error });
        }
      };
    });
  }

  override endRow(): void {
    for (const feed of this.#feeders) feed();
    this.next.endRow();
  }
}

function feederOf(sink: RowSink, index: number, column: Column, folder: string | undefined): () => void {
  const refuse = (fault: string) => (): never => {
    throw new ValueError(index, fault);
  };
  if (folder === undefined)
    return refuse(`other files are in a folder ${column.name}=…, and this one is not. Move it.`);
  const spelt = folder.slice(folder.indexOf('=') + 1);
  const bytes = Buffer.from(valueOfFolder(folder));
  const kind = column.kind === 'text' || column.kind === 'binary' ? column.kind : undefined;
  if (spelt === NULL_PARTITION || (!kind && (spelt === '' || spelt === 'NULL'))) return () => sink.null(index);
  if (spelt === 'NULL') {
    return refuse(`DuckDB writes NULL for both a null and the word. Rename it to ${NULL_PARTITION} or to %4EULL.`);
  }
  if (kind) return () => sink[kind](index, bytes, 0, bytes.length);
  return () => READERS[column.kind]?.(sink, index, column, bytes, 0, bytes.length);
}
