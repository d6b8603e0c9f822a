import { spell } from './flag';
import { PROPERTIES } from './flag-table';
import { flagsOf, type ToolName } from './tools';

/** Rewrites the job fields that a message names in backticks as the flags that set them. */
export function nameFlags(message: string, tool: ToolName): string {
  const flags = flagsByField(tool);
  return message.replace(/`([A-Za-z]+(?:\.[^`:\s]+)?)(?:: ([^`]+))?`/g, (quoted, field: string, value?: string) => {
    const exact = flags.get(quoted.slice(1, -1));
    if (exact) return exact.join(' or ');
    // An entry of a list or map, such as `columnTypes.price`, has the flag of the whole.
    const whole = flags.get(field) ?? flags.get(field.replace(/\.[^.]+$/, ''));
    if (!whole) return quoted;
    return whole.length === 1 && flags.has(field) ? `${whole[0]} ${value}` : whole.join(' or ');
  });
}

function flagsByField(tool: ToolName): Map<string, string[]> {
  const flags = new Map(Object.entries(PROPERTIES).map(([field, { key }]) => [field, [`-D ${key}`]]));
  flags.set('incremental.reset', ['decant job NAME --set-last-value']);
  for (const [name, flag] of flagsOf(tool)) {
    for (const field of flag.fields ?? []) flags.set(field, [...(flags.get(field) ?? []), spell(name, flag)]);
  }
  return flags;
}
