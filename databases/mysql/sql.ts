export function quoteName(name: string): string {
  return `\`${name.replaceAll('`', '``')}\``;
}

/** Hex means the same under every `sql_mode`, which a backslash does not. */
export function quoteText(text: string): string {
  return `_utf8mb4 X'${Buffer.from(text).toString('hex')}'`;
}

/** Keeps a user's SQL in one piece. The line break ends a trailing comment. */
export function parenthesise(sql: string): string {
  return /--|#/.test(sql) ? `(${sql}\n)` : `(${sql})`;
}

export function allOf(...conditions: (string | undefined)[]): string {
  return conditions.filter((condition) => condition !== undefined).join(' AND ') || '1 = 1';
}

/** Tells a statement that moves rows from the server's other work, in the process list. */
export function markAsCopying(sql: string): string {
  return `/* decant */ ${sql}`;
}
