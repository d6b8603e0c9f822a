import { isDeepStrictEqual } from 'node:util';
import { resolveDialect } from '../../formats/text/dialect';
import type { Format } from '../../job/format';

/** Whether records in one format can be copied, as they are, into a file of the other. */
export function isSameSyntax(one: Format, other: Format): boolean {
  return isDeepStrictEqual(syntaxOf(one), syntaxOf(other));
}

function syntaxOf(format: Format): unknown {
  if (format.type !== 'text') return format.type;
  const { field, record, enclosure, escape: escaper, spelling, nullText, nullOther } = resolveDialect(format);
  return [field, record, enclosure, escaper, spelling, nullText.text, nullOther.text];
}
