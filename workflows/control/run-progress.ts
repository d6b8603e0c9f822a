import type { Phase, Progress, SplitReport } from '../../job/control';
import { sumTotals, type Totals } from '../../job/result';

/** Plain data, so that it can be carried through continue-as-new. */
export interface ProgressState {
  phase: Phase;
  finished: Totals;
  splitsDone: number;
  splitCount: number;
  unit?: Progress['unit'];
  estimatedRows?: number;
  /** Where the input's size is known and its rows are not, they are estimated from those read so far. */
  inputBytes?: number;
  warnings: string[];
}

const RATE_WINDOW_MS = 20_000;

/** Counts what a run has done, and how fast, for people to see. What a workflow does next follows from its checkpoint. */
export class RunProgress {
  readonly #running = new Map<number, Omit<SplitReport, 'split'>>();
  #samples: { time: number; rows: number }[] = [];

  constructor(
    readonly state: ProgressState = {
      phase: 'claiming',
      finished: sumTotals([]),
      splitsDone: 0,
      splitCount: 0,
      warnings: [],
    },
  ) {}

  /** Starts the count, or starts it over. */
  begin(size: Pick<ProgressState, 'splitCount' | 'unit' | 'estimatedRows' | 'inputBytes'>): void {
    Object.assign(this.state, size, { finished: sumTotals([]), splitsDone: 0 });
  }

  /** Counts a split's reports while it runs, and its totals once it has succeeded. `work` may copy several splits. */
  async measure<T extends Totals>(split: number, work: () => Promise<T>, splits = 1): Promise<T> {
    if (this.#samples.length === 0) this.#sample();
    this.#running.set(split, { rows: 0, bytes: 0 });
    try {
      const totals = await work();
      this.state.finished = sumTotals([this.state.finished, totals]);
      this.state.splitsDone += splits;
      this.#running.delete(split);
      this.#sample();
      return totals;
    } catch (error) {
      this.#running.delete(split);
      this.#samples = [];
      throw error;
    }
  }

  report({ split, rows, bytes, backingOff }: SplitReport): void {
    if (!this.#running.has(split)) return;
    this.#running.set(split, { rows, bytes, backingOff });
    this.#sample();
  }

  read(): Omit<Progress, 'paused' | 'limits'> {
    const { phase, splitsDone, splitCount, unit, inputBytes, warnings } = this.state;
    const { rows, bytes } = this.#totals();
    const estimatedRows = inputBytes && bytes ? Math.round((rows * inputBytes) / bytes) : this.state.estimatedRows;
    const [first, last] = [this.#samples[0], this.#samples.at(-1)];
    const seconds = first && last ? (last.time - first.time) / 1000 : 0;
    const rowsPerSecond = seconds > 0 ? Math.max(0, Math.round((rows - (first?.rows ?? 0)) / seconds)) : 0;
    const rowsLeft = Math.max(0, (estimatedRows ?? 0) - rows);
    return {
      phase,
      backingOff: [...this.#running.values()].find((split) => split.backingOff)?.backingOff,
      rows,
      bytes,
      estimatedRows,
      splits: { done: splitsDone, running: this.#running.size, total: splitCount },
      unit,
      rowsPerSecond,
      secondsLeft:
        phase === 'copying' && rowsPerSecond > 0 && rowsLeft > 0 ? Math.ceil(rowsLeft / rowsPerSecond) : undefined,
      warnings,
    };
  }

  #totals(): Totals {
    return sumTotals([this.state.finished, ...[...this.#running.values()].map((part) => ({ ...part, altered: {} }))]);
  }

  #sample(): void {
    const now = Date.now();
    // The newest sample from before the window stays, since reports can be further apart than it is long.
    const oldest = this.#samples.findLastIndex(({ time }) => time < now - RATE_WINDOW_MS);
    this.#samples = [...this.#samples.slice(Math.max(0, oldest)), { time: now, rows: this.#totals().rows }];
  }
}
