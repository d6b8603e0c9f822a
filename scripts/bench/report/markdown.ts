import { DECIMALS, type Entry, type Figure, figureOf, isDecant, type Result } from '../results';
import { judge } from './targets';

/** Padded as the manual's tables are. The columns from `firstNumber` on are set to the right. */
function table(headings: string[], body: string[][], firstNumber = headings.length): string {
  const rows = [headings, ...body].map((cells) => cells.map((cell) => cell.replaceAll('|', '\\|')));
  const widths = headings.map((_, i) => Math.max(3, ...rows.map((cells) => (cells[i] as string).length)));
  rows.splice(
    1,
    0,
    widths.map((width, i) => (i < firstNumber ? '' : ':').padStart(width, '-')),
  );
  const pad = (cell: string, i: number): string => cell[i < firstNumber ? 'padEnd' : 'padStart'](widths[i] as number);
  return rows.map((cells) => `| ${cells.map(pad).join(' | ')} |`).join('\n');
}

function format(value: number, decimals: number): string {
  if (Number.isNaN(value)) return '';
  return value.toLocaleString('en-US', { minimumFractionDigits: decimals, maximumFractionDigits: decimals });
}

const MARKS: [mark: string, note: string, applies: (entry: Entry) => boolean][] = [
  ['†', 'One run.', ({ runs }) => runs.length === 1],
  ['‡', 'The output was wrong.', ({ wrongOutput }) => Boolean(wrongOutput)],
  ['§', 'It failed.', ({ failure }) => Boolean(failure)],
];

function label(entry: Entry): string {
  const marks = MARKS.filter(([, , applies]) => applies(entry)).map(([mark]) => mark);
  return [isDecant(entry) ? `**${entry.name}**` : entry.name, ...marks].join(' ');
}

/** Each job's best comes first. A ratio is to the job's first contender. */
export function figuresTable(results: Result[], figures: Figure[]): string {
  const [main, ...others] = figures as [Figure, ...Figure[]];
  const rank = (entry: Entry): number => figureOf(entry, main) || Number.MAX_VALUE;
  const cell = (entry: Entry, figure: Figure): string => format(figureOf(entry, figure), DECIMALS[figure]);
  const rows = results.flatMap(({ title, entries }) =>
    entries
      .toSorted((a, b) => rank(a) - rank(b))
      .map((entry, i) => [
        i === 0 ? title : '',
        label(entry),
        cell(entry, main),
        format(figureOf(entry, main) / figureOf(entries[0] as Entry, main), 2),
        ...others.map((figure) => cell(entry, figure)),
      ]),
  );
  const used = MARKS.filter(([, , applies]) => results.some(({ entries }) => entries.some(applies)));
  const notes = used.map(([mark, note]) => `${mark} ${note}`).join(' ');
  return `${table(['Job', 'Command', main, 'Ratio', ...others], rows, 2)}\n\n${notes}`.trimEnd();
}

export function targetsTable(results: Result[]): string {
  const rows = results.flatMap(({ title, targets, entries }) =>
    targets.map((target, i) => {
      const { measured, met } = judge(target, entries);
      return [i === 0 ? title : '', target.says, measured, met];
    }),
  );
  return table(['Job', 'Target', 'Measured', 'Met'], rows);
}
