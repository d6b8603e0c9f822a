import { isDeepStrictEqual } from 'node:util';
import { openTypedFile } from '../../formats/open-typed-file';
import { planCasts } from '../../formats/rules/cast-plan';
import { chooseLayout, isJavaMillis, needsZone } from '../../formats/typed/choose-layout';
import { widerType } from '../../formats/typed/common-schema';
import { EPOCH_ZONE_ADVICE } from '../../formats/typed/zone';
import type { Column } from '../../job/columns';
import { DecantError } from '../../job/errors';
import type { TypedFormat } from '../../job/format';
import type { CheckedImportJob } from '../../job/import-job';
import type { Shape } from '../../job/import-steps';
import type { Layout, StoredField } from '../../job/layout';
import { listVisible } from '../../stores/store';
import type { Place } from '../access';
import { type DataFile, dataFilesIn, openDataFile } from '../data-files';

/**
 * Chosen once, so that every file of a run has the same schema as those in the `joined` directory. A `retyped`
 * column that has outgrown their type gets a wider one, to which they are then converted.
 */
export async function planLayout(
  joined: Place | undefined,
  job: CheckedImportJob,
  columns: Column[],
  retyped: Column[],
  signal: AbortSignal,
): Promise<Pick<Shape, 'layout' | 'widensFiles'>> {
  const { format, source, destination, columnTypes } = job;
  if (format.type === 'text') return {};
  const existing = joined && (await newestLayout(joined, format, signal));
  const written = planCasts(columns, columnTypes).columns;
  const kept = chooseLayout(format, written, { table: source.table, existing });
  const exact = chooseLayout({ ...format, types: 'exact' }, written).fields;
  const fields = kept.fields.map((field, index) => {
    const { stored } = exact[index] as StoredField;
    // Every writer gives a decimal the source's digits, so fewer mean that it has grown, even with no record of that.
    const isDecimal = field.stored.type === 'decimal' && stored.type === 'decimal';
    // Sqoop's milliseconds are no number, and as text they would be no time either.
    const isRetyped =
      retyped.includes(columns[index] as Column) && !isJavaMillis(field.stored, written[index] as Column);
    const follows = existing && (isDecimal || isRetyped);
    return follows ? { ...field, stored: widerType(field.stored, stored) } : field;
  });
  const layout = { ...kept, fields };
  const widensFiles = !isDeepStrictEqual(fields, kept.fields) || undefined;
  const zoned = layout.fields.find(({ stored }, index) => needsZone(stored, written[index] as Column));
  if (!zoned || (layout.zone ?? format.epochZone) !== undefined) return { layout, widensFiles };
  const message = `${zoned.name} is stored as an instant, and the newest file in ${destination.dir} does not say in which zone. ${EPOCH_ZONE_ADVICE}`;
  throw new DecantError('InvalidJob', message, 'format.epochZone');
}

async function newestLayout(place: Place, format: TypedFormat, signal: AbortSignal): Promise<Layout | undefined> {
  const { store, location } = place;
  const files = (await listVisible(store, location.path)).filter(({ isDirectory, bytes }) => !isDirectory && bytes > 0);
  const newest = files.sort((a, b) => a.modified - b.modified || a.name.localeCompare(b.name)).at(-1);
  if (!newest) return undefined;

  const [data] = dataFilesIn(place, [newest]) as [DataFile];
  const file = await openTypedFile(openDataFile(data, signal));
  if (file?.type !== format.type) {
    const type = file?.type ?? 'text';
    const message = `${data.label} is ${type}, and no reader could use a directory that mixed it with ${format.type}. Give \`format.type: ${type}\`, or import into another directory.`;
    throw new DecantError('InvalidJob', message, 'format.type');
  }
  return { ...file.schema, fields: file.schema.fields.filter((field): field is StoredField => !!field.stored) };
}
