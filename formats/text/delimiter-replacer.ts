import { OutputBuffer } from '../../bytes/output-buffer';
import { DecantError } from '../../job/errors';
import { type Character, CharacterSet, characterOf, nameOf } from './characters';
import { separatorsOf, type TextDialect } from './dialect';

/** Hive's line breaks and field delimiter, which go whatever the dialect. */
const ALWAYS_REPLACED = ['\n', '\r', '\x01'];

/** Drops or replaces line breaks, and the delimiters that a dialect can neither enclose nor escape. */
export class DelimiterReplacer {
  /** The value that `replace` last changed. */
  readonly result = new OutputBuffer();
  readonly #delimiters: CharacterSet<Character>;
  readonly #replacement: Buffer;

  constructor(dialect: TextDialect, replacement: string) {
    const unprotected = dialect.enclosure === undefined && dialect.escape === undefined ? separatorsOf(dialect) : [];
    const clash = unprotected.find((text) => replacement.includes(text));
    if (clash !== undefined) {
      throw new DecantError(
        'InvalidJob',
        `\`format.replaceDelimiters\` holds ${nameOf(characterOf(clash))}, which is itself a delimiter. Choose another replacement.`,
        'format.replaceDelimiters',
      );
    }
    this.#delimiters = new CharacterSet([...ALWAYS_REPLACED, ...unprotected].map(characterOf));
    this.#replacement = Buffer.from(replacement);
  }

  /** Returns whether the value held anything to replace. */
  replace(bytes: Buffer, start: number, end: number): boolean {
    const { result } = this;
    result.clear();
    let copied = start;
    for (let index = start; index < end; index++) {
      const delimiter = this.#delimiters.at(bytes, index, end);
      if (delimiter === undefined) continue;
      result.copy(bytes, copied, index);
      result.append(this.#replacement);
      copied = index + delimiter.bytes.length;
    }
    if (copied === start) return false;
    result.copy(bytes, copied, end);
    return true;
  }
}
