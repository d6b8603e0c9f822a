import { type Character, CharacterSet, characterOf } from './characters';
import { type Dialect, MYSQL_ESCAPES, separatorsOf } from './dialect';

/** A character that means something to a dialect, and what stands for it in a value. */
export interface Special extends Character {
  /** In a value with no enclosure around it. Undefined where it cannot be written there. */
  bare: Buffer | undefined;
  /** In an enclosed value. Undefined where it cannot be written there. */
  enclosed: Buffer | undefined;
}

export function specialCharactersOf(dialect: Dialect): CharacterSet<Special> {
  return new CharacterSet(
    dialect.style === 'values' ? mysqlSpecials(dialect) : [...protectors(dialect), ...separators(dialect)],
  );
}

function mysqlSpecials({ field }: Dialect): Special[] {
  const escaped = Object.entries(MYSQL_ESCAPES).map(([text, letter]) => special(text, `\\${letter}`, `\\${letter}`));
  return [special(field, undefined, field), ...escaped];
}

/** An enclosure protects separators. Only a dialect that has none escapes them. */
function separators(dialect: Dialect): Special[] {
  const escaper = dialect.enclosure === undefined ? dialect.escape : undefined;
  return separatorsOf(dialect).map((text) => special(text, escaper === undefined ? undefined : escaper + text, text));
}

/** The enclosure and the escape themselves. */
function protectors({ style, enclosure, escape: escaper }: Dialect): Special[] {
  if (escaper === undefined) return enclosure === undefined ? [] : [special(enclosure, enclosure, undefined)];
  if (escaper === enclosure) return [special(escaper, style === 'default' ? escaper : undefined, escaper + escaper)];
  if (style === 'csv' && enclosure) {
    return [special(enclosure, undefined, escaper + enclosure), special(escaper, escaper, escaper + escaper)];
  }
  return [escaper, enclosure]
    .filter((text) => text !== undefined)
    .map((text) => special(text, escaper + text, escaper + text));
}

function special(text: string, bare: string | undefined, enclosed: string | undefined): Special {
  return {
    ...characterOf(text),
    bare: bare === undefined ? undefined : Buffer.from(bare),
    enclosed: enclosed === undefined ? undefined : Buffer.from(enclosed),
  };
}
