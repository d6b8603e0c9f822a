export function quoteName(name: string): string {
  return `\`${name.replaceAll('`', '``')}\``;
}

/** Hex means the same under every `sql_mode`, which a backslash does not. */
export function quoteText(text: string): string {
  return `_utf8mb4 X'${Buffer.from(text).toString('hex')}'`;
}
