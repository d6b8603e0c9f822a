// An upsert keeps the last line for a key. These are the cases in which the earlier lines were meant as rows of their own.
import { DecantError } from '../../../job/errors';
import { type Key, type TargetTable, writtenColumns } from '../../../job/export-steps';
import { placeholderAdvice } from './faults';

/** The exported unique keys under which the table could hold two lines with one update key as two rows. */
export function rivalKeys(target: TargetTable): Key[] {
  const isWithin = ({ columns }: Key, names: string[] = []): boolean => columns.every((name) => names.includes(name));
  if (target.uniqueKeys.some((key) => isWithin(key, target.match?.columns))) return [];
  const written = writtenColumns(target).map(({ name }) => name);
  return target.uniqueKeys.filter((key) => isWithin(key, written));
}

/** The auto-increment column, if lines find their rows by it. */
export function counterInKey({ match, counter }: TargetTable): string | undefined {
  return match?.columns.find((name) => name === counter);
}

export function distinctRows(sharedValues: string, { columns }: Key): DecantError {
  return new DecantError(
    'Refused',
    `Lines with ${sharedValues} differ in the unique key (${columns.join(', ')}), and an upsert would keep only the ` +
      `last of them. To keep them all, give \`destination.key: ${columns}\`.`,
    'destination.key',
  );
}

export function repeatedPlaceholder(counter: string): DecantError {
  return new DecantError(
    'BadValue',
    `More than one line has ${counter}=0, and an upsert would keep only the last of them. ${placeholderAdvice(counter)}`,
  );
}
