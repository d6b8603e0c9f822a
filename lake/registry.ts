// The one file that knows each kind of destination and of an export's source.

import type { EncoderOptions } from '../formats/create-encoder';
import type { Column } from '../job/columns';
import type { CheckedImportJob } from '../job/import-job';
import type { DirectoryJob, Shape, Site } from '../job/import-steps';
import type { Journal } from '../stores/journal/journal';
import type { CommitRecord } from '../stores/journal/records';
import type { Access, Service } from './access';
import type { Destination, DestinationKind, WrittenFiles } from './destination';
import { directory } from './directory/destination';
import { directorySource } from './directory/export/source';
import { hbaseTable } from './hbase/destination';
import { hbaseSource } from './hbase/source';
import { hiveTable } from './hive/destination';
import { hiveSource } from './hive/export/source';
import { icebergTable } from './iceberg/destination';
import { icebergSource } from './iceberg/source';
import type { ExportSource, Piece } from './source';

/** By the field of a job's `destination` that chooses it. A job may give `dir` beside another, so that comes last. */
const DESTINATIONS = { hive: hiveTable, hbase: hbaseTable, iceberg: icebergTable, dir: directory };

const SOURCES = { hive: hiveSource(directorySource), hbase: hbaseSource, iceberg: icebergSource, dir: directorySource };

export const SERVICES: Service[] = Object.values(DESTINATIONS).flatMap(({ service }) => service ?? []);

export function destinationOf({ destination }: { destination: object }): DestinationKind {
  return Object.entries(DESTINATIONS).find(([field]) => Reflect.get(destination, field))?.[1] ?? directory;
}

export function sourceOf({ source }: { source: object }): ExportSource {
  return Object.entries(SOURCES).find(([field]) => Reflect.get(source, field))?.[1] ?? directorySource;
}

export function sourceOfPiece(piece: Piece): ExportSource {
  return Object.values(SOURCES).find(({ pieceField }) => pieceField in piece) as ExportSource;
}

export async function openTarget(
  access: Access,
  job: DirectoryJob,
  site?: Site,
  signal: AbortSignal = new AbortController().signal,
  isClaiming = false,
): Promise<Destination> {
  const destination = await destinationOf(job).open(access, job, site, signal, isClaiming);
  destination.journal.openBadRows = (url) => access.place(url, 'badRows.dir');
  return destination;
}

/** How to encode a job's rows, once its destination has planned their `shape`. */
export function encoderOptions(job: CheckedImportJob, columns: Column[], shape: Shape = {}): EncoderOptions {
  const { format, columnTypes, incremental } = job;
  const table = destinationOf(job).encoding?.(shape, job);
  const key = { mergeKey: incremental?.mergeKey, isKeyExact: incremental?.mode === 'log' };
  return { format, columnTypes, columns, layout: shape.layout, table, ...key };
}

/** The files of any commit in a journal, which jobs of several kinds may share. */
export function listWritten(journal: Journal, commit: CommitRecord): WrittenFiles {
  const kind = Object.values(DESTINATIONS).find(({ service }) => service?.name === commit.appliedBy);
  const { files, target = journal.target } = commit;
  return kind?.listWritten?.(commit) ?? { folders: [{ files, target }] };
}

// For the tools and flags that are about one kind by their nature, such as `merge`, `verify` and --hs2-url.
export { chooseApproach, planLayout } from './directory/destination';
export { HBASE } from './hbase/client/gateway';
export { HIVE, withoutHiveSecrets } from './hive/client/url';
export { findDatabasePath, findTablePaths } from './hive/locate';
export { Catalog } from './iceberg/catalog/catalog';
export { ICEBERG } from './iceberg/catalog/login';
