import { type Column, UNKNOWN_TYPE } from '../../job/columns';
import { DecantError } from '../../job/errors';
import { type Format, formatSchema } from '../../job/format';
import type { CheckedMergeJob } from '../../job/merge-job';
import { findColumn, findKeyColumns } from './key-columns';
import type { Directory } from './read-directory';
import { isSameSyntax } from './same-syntax';
import type { MergeRules } from './scan-keys';

/** How to read two directories as one: by the job where it speaks, and otherwise by what they say of themselves. */
export function chooseRules(job: CheckedMergeJob, newer: Directory, older: Directory): MergeRules {
  const format = chooseFormat(job, newer, older);
  if (format.type !== 'text') {
    const columns = (newer.columns ?? older.columns) as Column[];
    // Instants and wall clocks can be matched only as wall clocks.
    const key = findKeyColumns(columns, job.source.key, 'source.key').map((column) => {
      const twin = findColumn(older.columns ?? [], column.name);
      return column.kind === 'timestamp' && twin ? twin : column;
    });
    return { format, columns, key };
  }
  const columns = chooseColumns(job, newer, older);
  const key = findKeyColumns(columns, job.source.key, 'source.key');
  const isUntyped = key.some(({ sourceType }) => sourceType === UNKNOWN_TYPE);
  return { format, columns, key, otherNull: isUntyped ? format.nullOther : undefined };
}

function chooseFormat(job: CheckedMergeJob, newer: Directory, older: Directory): Format {
  if (newer.format && older.format && !isSameSyntax(newer.format, older.format)) {
    const message = `${newer.url} and ${older.url} differ in their format, delimiters or markers for NULL. Import both alike.`;
    throw new DecantError('Refused', message);
  }
  const known = newer.format ?? older.format;
  if (known && known.type !== 'text') return known;
  const given = Object.fromEntries(Object.entries(job.format).filter(([, value]) => value !== undefined));
  return formatSchema.parse({ ...known, ...given, compression: newer.compression ?? older.compression });
}

function chooseColumns({ source }: CheckedMergeJob, newer: Directory, older: Directory): Column[] {
  const [wide = [], narrow = []] = [newer.columns ?? [], older.columns ?? []].sort((a, b) => b.length - a.length);
  if (source.columns) {
    const untyped = { kind: 'text', sourceType: UNKNOWN_TYPE, nullable: true, unsigned: false } as const;
    return source.columns.map((name) => findColumn(wide, name) ?? { ...untyped, name });
  }
  if (wide.length === 0) {
    const message =
      "Text files do not name their columns, and Decant has no record of writing these. It does not read Sqoop's " +
      'generated class, so give the names in `source.columns`, and any delimiters, such as `format.delimiters.field`.';
    throw new DecantError('InvalidJob', message, 'source.columns');
  }
  const moved = narrow.find(({ name }, i) => name.toLowerCase() !== wide[i]?.name.toLowerCase());
  if (moved) {
    const message = `${newer.url} and ${older.url} do not have column ${moved.name} in the same place. Import both with the same columns, adding any new ones last.`;
    throw new DecantError('Refused', message);
  }
  return wide;
}
