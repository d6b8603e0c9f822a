/** An ignored flag has no effect on data. A refused one would, and stops the command. */
export type Disposition = 'honoured' | 'ignored' | 'refused';

export interface Flag {
  disposition: Disposition;
  /** What it does, why it can be ignored, or why it is refused. */
  about: string;
  /** What help calls its value. A switch has none, and `n` must be a whole number. */
  value?: string;
  /** Its one-letter name. */
  letter?: string;
  /** The job fields that it stands for in messages. */
  fields?: string[];
  /** Ignoring it gives a warning, since whoever wrote it expected an effect. */
  warn?: boolean;
  /** A flag that overrides this one, so that there is nothing to refuse. */
  unless?: string;
  /** Every value counts. Of any other flag that is given twice, only the first does. */
  repeats?: boolean;
  /** Written with one dash, as Hadoop's arguments are. */
  oneDash?: boolean;
  /** Written after a `--` at the end of the line. */
  afterDashes?: boolean;
}

export interface FlagGroup {
  title: string;
  flags: Record<string, Flag>;
}

type Details = Omit<Flag, 'disposition' | 'about' | 'value'>;
type Define = (value: string | undefined, about: string, details?: Details) => Flag;

function define(disposition: Disposition): Define {
  return (value, about, details) => ({ disposition, about, value, ...details });
}

/** In place of a value's name, for a flag that takes none. */
export const SWITCH = undefined;

export const honoured = define('honoured');
export const ignored = define('ignored');
export const refused = define('refused');

/** A flag that Sqoop, too, reads only beside `needed`. */
export function ignoredWithout(needed: string, value?: string): Flag {
  return ignored(value, `It has no effect without --${needed}.`, { warn: true });
}

export function spellFlag(name: string, flag: Flag): string {
  return `${flag.oneDash ? '-' : '--'}${name}`;
}

/** Such as `-m, --num-mappers <n>`. */
export function synopsis(name: string, flag: Flag): string {
  const before = flag.afterDashes ? '-- ' : flag.letter ? `-${flag.letter}, ` : '';
  return `${before}${spellFlag(name, flag)}${flag.value ? ` <${flag.value}>` : ''}`;
}
