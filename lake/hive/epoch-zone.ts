import { needsZone } from '../../formats/typed/choose-layout';
import { ZONE_ADVICE } from '../../formats/typed/zone';
import type { Column } from '../../job/columns';
import { DecantError } from '../../job/errors';
import { displayName, storedTypeOf, type TablePlan } from '../../job/hive-table';
import type { CheckedImportJob } from '../../job/import-job';
import { hiveOf } from './locate';
import { sameName } from './match-columns';

/** Times in a Parquet table's BIGINT are Sqoop's milliseconds. Those that another program wrote are in its zone. */
export function withEpochZone(plan: TablePlan, job: CheckedImportJob, columns: Column[]): TablePlan {
  const { format } = plan;
  if (format.type !== 'parquet' || format.epochZone !== undefined) return plan;
  const zoned = columns.filter((column, index) => {
    const target = plan.columns[plan.slots[index] as number];
    const stored = target && storedTypeOf(target.type);
    return stored && needsZone(stored, column);
  });
  if (zoned.length === 0) return plan;

  const retyped = Object.keys(hiveOf(job).columnTypes);
  const isOwnChoice = ({ name }: Column): boolean =>
    plan.create !== undefined || format.types === 'sqoop' || retyped.some((each) => sameName(each, name));
  const foreign = zoned.find((column) => !isOwnChoice(column));
  if (!foreign) return { ...plan, format: { ...format, epochZone: 'UTC' } };
  const advice = job.format.type === 'parquet' ? ZONE_ADVICE : `${ZONE_ADVICE} That needs \`format.type: parquet\`.`;
  const message = `${displayName(plan.name)} stores ${foreign.name} as an instant, and does not say in which zone. ${advice}`;
  throw new DecantError('InvalidJob', message, 'format.epochZone');
}
