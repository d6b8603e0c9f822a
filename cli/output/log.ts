const CLEAR_LINE = '\r\x1b[K';

export type Level = 'TRACE' | 'DEBUG' | 'INFO' | 'WARN' | 'ERROR';

/** Off a terminal, a line has the fields of Sqoop's log in the same places, for scripts that cut it up. */
export function log(level: Level, message: string): void {
  const line = process.stderr.isTTY
    ? `${CLEAR_LINE}${{ WARN: 'Warning: ', ERROR: 'Error: ' }[level as string] ?? ''}${message}`
    : `${timestamp(new Date())} ${level} decant: ${message}`;
  process.stderr.write(`${line}\n`);
}

/** Draws over the terminal's current line. The next `log` erases it. */
export function showTransient(text: string): void {
  process.stderr.write(CLEAR_LINE + text.slice(0, transientWidth()));
}

/** One column stays empty, since a full line wraps. A terminal that does not know its width says zero. */
export function transientWidth(): number {
  return (process.stderr.columns || 120) - 1;
}

function timestamp(now: Date): string {
  const two = (...parts: number[]): string[] => parts.map((part) => String(part % 100).padStart(2, '0'));
  const day = two(now.getFullYear(), now.getMonth() + 1, now.getDate()).join('/');
  return `${day} ${two(now.getHours(), now.getMinutes(), now.getSeconds()).join(':')}`;
}
