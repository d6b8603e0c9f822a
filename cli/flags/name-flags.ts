import { renameFields } from '../../job/errors';
import { spellFlag } from './flag';
import { PROPERTIES } from './flag-table';
import { flagsOf, type ToolName } from './tools';

/** Rewrites the job fields that a message names as the flags that set them. `respell` may put one flag for another. */
export function nameFlags(message: string, tool: ToolName, respell: (flag: string) => string = String): string {
  return renameFields(message, (field, value) => flagsOfField(tool, field, value)?.map(respell).join(' or '));
}

/** The flags that set a field, or that set it to `value`. */
export function flagsOfField(tool: ToolName, field: string, value?: string): string[] | undefined {
  const byField = flagsByField(tool);
  const flags = byField.get(field);
  // An entry of a list or map, such as `columnTypes.price`, has the flag of the whole.
  const ofAnyValue = flags ?? byField.get(field.replace(/\.[^.]+$/, ''));
  if (value === undefined) return ofAnyValue;
  return byField.get(`${field}: ${value}`) ?? (flags?.length === 1 ? [`${flags[0]} ${value}`] : ofAnyValue);
}

function flagsByField(tool: ToolName): Map<string, string[]> {
  const flags = new Map(Object.entries(PROPERTIES).map(([field, { key }]) => [field, [`-D ${key}`]]));
  flags.set('incremental.reset', ['decant job NAME --set-last-value']);
  flags.set('destination.mode: upsert', ['--update-key with --update-mode allowinsert']);
  for (const [name, flag] of flagsOf(tool)) {
    for (const field of flag.fields ?? []) flags.set(field, [...(flags.get(field) ?? []), spellFlag(name, flag)]);
  }
  return flags;
}
