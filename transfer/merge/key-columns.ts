import type { Column } from '../../job/columns';
import { DecantError } from '../../job/errors';

export function findColumn(columns: Column[], typed: string): Column | undefined {
  const name = typed.replace(/^`(.+)`$/, '$1');
  return (
    columns.find((column) => column.name === name) ??
    columns.find((column) => column.name.toLowerCase() === name.toLowerCase())
  );
}

export function findKeyColumns(columns: Column[], key: string[], field: string): Column[] {
  const found = key.map((name) => {
    const column = findColumn(columns, name);
    if (column) return column;
    const message = `\`${field}\` names ${name}, which is not among the columns: ${columns.map((each) => each.name).join(', ')}.`;
    throw new DecantError('InvalidJob', message, field);
  });
  return [...new Set(found)];
}
