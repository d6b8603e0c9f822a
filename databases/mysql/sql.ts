import type { Column } from '../../job/columns';

export function quoteName(name: string): string {
  return `\`${name.replaceAll('`', '``')}\``;
}

/** Hex means the same under every `sql_mode`, which a backslash does not. */
export function quoteText(text: string): string {
  return `_utf8mb4 X'${Buffer.from(text).toString('hex')}'`;
}

/** A collation would take `a` for `A`, and two instants read alike in the hour that a clock repeats. */
export function spell({ name, kind }: Column): { text: string; exact: string } {
  const own = quoteName(name);
  const isSpelt = kind === 'text' || kind === 'binary' || kind === 'timestamp';
  return {
    text: kind === 'binary' ? `HEX(${own})` : own,
    exact: isSpelt ? `UNHEX(SHA2(CAST(${own} AS BINARY), 256))` : own,
  };
}
