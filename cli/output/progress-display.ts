import { describeProgress, type Progress } from '../../job/control';
import { formatBytes } from '../../job/units';
import { log, showTransient, transientWidth } from './log';

const BAR_WIDTH = 16;
const PLAIN_LINE_INTERVAL_MS = 5000;

/** A bar on a terminal. Elsewhere, a line when the state changes and every few seconds while rows move. */
export class ProgressDisplay {
  /** A bar should move smoothly, and a log needs only a line now and then. */
  readonly refreshMs = process.stderr.isTTY ? 500 : 2000;
  readonly #warned = new Set<string>();
  #last = { state: '', line: '', time: 0 };

  constructor(private readonly nameFlags: (message: string) => string) {}

  warn(warnings: string[]): void {
    for (const warning of warnings) {
      if (!this.#warned.has(warning)) log('WARN', this.nameFlags(warning));
      this.#warned.add(warning);
    }
  }

  show(progress: Progress): void {
    this.warn(progress.warnings);
    if (process.stderr.isTTY) {
      showTransient(progressBar(progress, transientWidth()));
      return;
    }
    const line = describeProgress(progress);
    const state = `${progress.phase} ${progress.paused} ${Boolean(progress.backingOff)}`;
    const isDue = line !== this.#last.line && Date.now() - this.#last.time >= PLAIN_LINE_INTERVAL_MS;
    if (state === this.#last.state && !isDue) return;
    this.#last = { state, line, time: Date.now() };
    log('INFO', line);
  }
}

/** Rows, rate and time left matter most, so a narrow terminal loses the size, then the splits, then the bar. */
export function progressBar(progress: Progress, width: number): string {
  const full = describeProgress(progress).replace(/^copying: /, '');
  if (progress.splits.total === 0) return full;
  const withoutSize = full.replace(`, ${formatBytes(progress.bytes)}`, '');
  const shortest = withoutSize.replace(/, \d+ of \d+ splits/, '');
  const lines = [full, withoutSize, shortest].map((text) => `${bar(progress)} ${text}`);
  return lines.find((line) => line.length <= width) ?? shortest;
}

function bar({ rows, estimatedRows, splits }: Progress): string {
  // The estimate may be low, so only the last split fills the bar.
  const share = Math.max(splits.done / splits.total, estimatedRows ? Math.min(0.99, rows / estimatedRows) : 0);
  const filled = '█'.repeat(Math.floor(share * BAR_WIDTH)).padEnd(BAR_WIDTH, '░');
  return `${filled} ${String(Math.floor(share * 100)).padStart(3)}%`;
}
