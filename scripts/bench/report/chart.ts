import { type Entry, figureOf, isDecant, type Result } from '../results';

const PANEL_WIDTH = 440;
const LABEL_WIDTH = 175;
const LONGEST_BAR = 190;
const LINE = 20;
const MARGIN = 16;
const DECANT_COLOUR = '#0969da';
const PEER_COLOUR = '#afb8c1';

function text(x: number, y: number, content: string, attributes = ''): string {
  const plain = content.replaceAll('`', '').replaceAll('&', '&amp;').replaceAll('<', '&lt;');
  return `<text x="${x}" y="${y}" ${attributes}>${plain}</text>`;
}

function bar(entry: Entry, y: number, longest: number): string[] {
  const label = text(
    LABEL_WIDTH - 8,
    y,
    entry.name,
    `text-anchor="end"${isDecant(entry) ? ' font-weight="bold"' : ''}`,
  );
  if (entry.runs.length === 0) return [label, text(LABEL_WIDTH, y, 'failed')];
  const seconds = figureOf(entry, 'Seconds');
  const width = Math.ceil((seconds / longest) * LONGEST_BAR);
  const colour = isDecant(entry) ? DECANT_COLOUR : PEER_COLOUR;
  return [
    label,
    `<rect x="${LABEL_WIDTH}" y="${y - 11}" width="${width}" height="14" rx="2" fill="${colour}"/>`,
    text(LABEL_WIDTH + width + 6, y, `${seconds.toFixed(1)}${entry.wrongOutput ? ', wrong' : ''}`),
  ];
}

function panel({ title, entries }: Result, x: number, y: number): string[] {
  const secondsOf = (entry: Entry): number => figureOf(entry, 'Seconds') || Number.MAX_VALUE;
  const longest = Math.max(...entries.map((entry) => figureOf(entry, 'Seconds') || 0));
  const fastestFirst = entries.toSorted((a, b) => secondsOf(a) - secondsOf(b));
  return [
    `<g transform="translate(${x} ${y})">`,
    text(0, 0, title, 'font-size="14" font-weight="bold"'),
    ...fastestFirst.flatMap((entry, i) => bar(entry, (i + 1) * LINE + 2, longest)),
    '</g>',
  ];
}

/** Wall times, in a panel for each result. The chart has its own background, so that it reads on any page. */
export function chart(results: Result[]): string {
  const parts = [text(MARGIN, MARGIN + 12, 'Seconds for the whole command. Each panel has its own scale.')];
  let y = MARGIN + 12 + 1.5 * LINE;
  for (let i = 0; i < results.length; i += 2) {
    const pair = results.slice(i, i + 2);
    parts.push(...pair.flatMap((result, column) => panel(result, MARGIN + column * PANEL_WIDTH, y)));
    y += (Math.max(...pair.map(({ entries }) => entries.length)) + 2) * LINE;
  }
  const width = 2 * PANEL_WIDTH + 2 * MARGIN;
  const height = y - LINE;
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" width="${width}" height="${height}" viewBox="0 0 ${width} ${height}" font-family="Helvetica, Arial, sans-serif" font-size="12" fill="#1f2328">`,
    '<title>Wall times of Decant and its peers</title>',
    '<rect width="100%" height="100%" rx="8" fill="#f6f8fa"/>',
    ...parts,
    '</svg>\n',
  ].join('\n');
}
