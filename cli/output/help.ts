import { type Disposition, spellFlag, synopsis } from '../flags/flag';
import { flagsOf, groupsOf, TOOLS, type ToolName } from '../flags/tools';

const WIDTH = 100;
const MARGIN = 40;

export function toolHelp(tool: ToolName): string {
  const sections = groupsOf(tool).flatMap(({ title, flags }) => {
    const rows = Object.entries(flags)
      .filter(([, flag]) => flag.disposition === 'honoured')
      .map(([name, flag]) => hang(`  ${synopsis(name, flag)}`, flag.about, MARGIN));
    return rows.length > 0 ? [`${title}:\n${rows.join('\n')}`] : [];
  });
  const list = (disposition: Disposition): string => {
    const flags = [...flagsOf(tool)].filter(([, flag]) => flag.disposition === disposition);
    return hang('', flags.map(([name, flag]) => spellFlag(name, flag)).join(' '), 2);
  };
  return [
    `Usage: ${TOOLS[tool].usage}`,
    TOOLS[tool].about,
    ...sections,
    `Accepted, with no effect on the data:\n${list('ignored')}`,
    `Not supported:\n${list('refused')}\n`,
  ].join('\n\n');
}

/** Wraps `text` in a column that starts at `margin`, with `label` to its left. */
function hang(label: string, text: string, margin: number): string {
  const lines = text.match(new RegExp(`\\S.{0,${WIDTH - margin - 1}}(?= |$)`, 'g')) ?? [];
  return lines.map((line, index) => (index === 0 ? label : '').padEnd(margin) + line).join('\n');
}
