import type { FileWriter, TableEncoding } from '../../../formats/create-encoder';
import { createTypedSink } from '../../../formats/typed/typed-sink';
import { ValueSpool, type Watcher } from '../../../formats/typed/value-spool';
import type { ValueWriter, Whole } from '../../../formats/typed/value-type';
import type { ParquetFormat } from '../../../job/format';
import type { CheckedImportJob } from '../../../job/import-job';
import type { StoredType } from '../../../job/layout';
import { ValueError } from '../../../job/row-sink';
import { type PartitionKey, PartitionSorter } from '../../partition-sorter';
import type { TableFile } from '../table/files';
import type { Field } from '../table/metadata';
import { partitionTypes } from '../table/partition-types';
import { type Transform, transformOf } from '../table/transforms';
import { storedTypeOf } from '../table/types';
import { encodeValue, type Value } from '../table/values';
import { afterFieldRules, withFieldRules } from './field-rules';
import { FileEncoder, layoutOf } from './file-encoder';
import type { RowPlan } from './plan-rows';

/** What the encoding hands over to `writeSplit`. */
export interface EncodedRows {
  encoder: FileEncoder;
  /** If rows may belong to several partitions. The split's bytes are then its sorted batches, and not yet a file. */
  sorter?: PartitionSorter<PartitionKey>;
  partitionOf(keys: PartitionKey[]): TableFile['partition'];
}

/** The files have a field for each source column, in the source's order. Readers find them by id. */
export function rowEncoding(plan: RowPlan, job: CheckedImportJob): TableEncoding {
  const format: ParquetFormat = { type: 'parquet', compression: plan.compression, types: 'exact' };
  const layout = layoutOf(plan.fields);
  const zone = job.format.type === 'parquet' ? job.format.epochZone : undefined;
  return {
    format,
    layout,
    writer(columns, altered, tap) {
      const { rows, ...parts } = openRows(plan);
      const ruled = afterFieldRules(columns, layout.fields);
      const typed = createTypedSink(rows, ruled, layout, altered, 'a new table');
      const isPlain = rows instanceof FileEncoder && ruled.every((column, index) => column === columns[index]);
      const openBlocks = isPlain ? rows.blocksOf(columns) : undefined;
      return { ...parts, openBlocks, values: withFieldRules(tap?.(typed) ?? typed, columns, layout.fields, zone) };
    },
    shape(columns) {
      const named = columns.map((column, index) => ({ ...column, name: (plan.fields[index] as Field).name }));
      return { format, layout, columns: afterFieldRules(named, layout.fields) };
    },
  };
}

function openRows(plan: RowPlan): { rows: ValueWriter } & Pick<FileWriter, 'file' | 'handover'> {
  const { fields, spec } = plan;
  const encoder = new FileEncoder(fields, plan.compression);
  const types = partitionTypes({ schemas: [{ type: 'struct', 'schema-id': 0, fields }], 'current-schema-id': 0 }, spec);
  // A partition field whose column the source lacks stays NULL.
  const keys: PartitionKey[] = types.map(() => null);
  const watchers = fields.map((field, column): Watcher | undefined => {
    const setters = spec.fields.flatMap(({ transform, 'source-id': source }, slot): Watcher[] => {
      if (source !== field.id || transform === 'void') return [];
      const keyOf = keyMaker(transformOf(transform, field.type as string), types[slot] as string, column);
      return [
        (value) => {
          keys[slot] = value === null ? null : keyOf(value);
        },
      ];
    });
    if (setters.length < 2) return setters[0];
    return (value) => {
      for (const set of setters) set(value);
    };
  });
  const partitionOf: EncodedRows['partitionOf'] = (found) =>
    types.map((type, slot) => {
      const key = found[slot] ?? null;
      return key === null || typeof key === 'string' ? key : encodeValue(type, key);
    });

  if (!watchers.some(Boolean)) return { rows: encoder, file: encoder, handover: { encoder, partitionOf } };
  const sorter = new PartitionSorter();
  return {
    rows: new ValueSpool(sorter.out, watchers, () => sorter.endRow(keys)),
    file: { pending: sorter, finish: () => sorter.finish() },
    handover: { encoder, sorter, partitionOf },
  };
}

/** A whole number is its own key. Any other value's is its binary form, since a map would take -0 for 0. */
function keyMaker(transform: Transform, type: string, column: number): (value: Value) => PartitionKey {
  const stored = storedTypeOf(type) as StoredType;
  if (['float', 'double', 'string', 'binary'].includes(stored.type)) {
    return (value) => encodeValue(type, transform(value) as Value);
  }
  if (stored.type !== 'decimal') return transform as (value: Value) => Whole;
  const tooLow = -(10n ** BigInt(stored.precision));
  return (value) => {
    const key = transform(value) as Whole;
    if (key >= 0 || key > tooLow) return key;
    throw new ValueError(column, `the value's partition is below all that ${type} holds. Widen the table's column.`);
  };
}
