import { displayName, type HiveColumn, rowColumns, type TablePlan } from '../../job/hive-table';
import type { Destination } from '../destination';
import { HIVE } from './client/url';
import { isTableEmpty, TABLE_FIELD } from './locate';
import { findOldRows, planTable } from './plan-table';
import { publishTable } from './publish-table';
import { openTableTarget } from './target';
import { writePartitions } from './write-partitions';

export const hiveTable: Destination = {
  checkAccess: (access) => access.login(HIVE, TABLE_FIELD),
  open: openTableTarget,
  oldRows: (access, job, _target, columns, signal) => findOldRows(access, job, columns, signal),
  isEmpty: isTableEmpty,
  async shape(access, job, request, signal) {
    const table = await planTable(access, job, request, signal);
    const before = request.lastCommit?.hive?.load.source?.map(({ name }) => name);
    const added = (table.source ?? []).filter(({ name, into }) =>
      before && !table.create ? !before.includes(name) : table.added.some((column) => column.name === into),
    );
    return {
      table,
      warnings: table.warnings,
      addedColumns: added.length > 0 ? added.map(({ name }) => name) : undefined,
    };
  },
  async preview(_target, _job, shape) {
    const plan = shape.table as TablePlan;
    const all = rowColumns(plan);
    const columns = plan.slots.map((slot) => all[slot] as HiveColumn);
    return {
      table: { name: displayName(plan.name), isNew: plan.create !== undefined, replaces: plan.replaces, columns },
      publishMethod: plan.route,
    };
  },
  writeSplit: ({ file }, { chunks, partitioned, store, writeFile }) =>
    partitioned ? writePartitions(chunks, partitioned, store, file.path, writeFile) : writeFile(file.path, chunks),
  mergesItself: true,
  publish: publishTable,
};
