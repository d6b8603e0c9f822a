const SEPARATOR = '_';

/**
 * Joins values with `_`. Where two parts are text, an `_` inside one could be read in two ways, so such a key has a
 * backslash before each `_` and `\` of its values. It has more `_` than a plain key, so the two kinds never meet.
 */
export function joinKey(key: RowKeyPart[], values: string[]): { text: string; isEscaped: boolean } {
  const isEscaped = countText(key) > 1 && values.some((value) => value.includes(SEPARATOR));
  const parts = isEscaped ? values.map((value) => value.replace(/[_\\]/g, '\\$&')) : values;
  return { text: parts.join(SEPARATOR), isEscaped };
}

/** Undoes `joinKey`. Undefined for a key that it cannot have made. */
export function splitKey(key: RowKeyPart[], text: string): string[] | undefined {
  if (key.length === 1) return [text];
  const parts = text.split(SEPARATOR);
  const surplus = parts.length - key.length;
  if (surplus === 0) return parts;
  if (surplus < 0 || countText(key) === 0) return undefined;
  if (countText(key) === 1) {
    const at = key.findIndex(({ isText }) => isText);
    return parts.toSpliced(at, surplus + 1, parts.slice(at, at + surplus + 1).join(SEPARATOR));
  }
  const escaped = [...`${text}${SEPARATOR}`.matchAll(/((?:\\.|[^\\_])*)_/gsy)];
  const values = escaped.map(([, part = '']) => part.replace(/\\(.)/gs, '$1'));
  return values.length === key.length && joinKey(key, values).text === text ? values : undefined;
}

function countText(key: RowKeyPart[]): number {
  return key.filter(({ isText }) => isText).length;
}

/** One column of a row key. Only text can hold the separator. */
export interface RowKeyPart {
  name: string;
  isText: boolean;
}
