const CONTROLS: Record<string, string> = { b: '\b', f: '\f', n: '\n', r: '\r', t: '\t' };

/** Reads the inside of a Java string literal. A backslash that starts no escape, as in `\N`, stands for itself. */
export function unescapeJava(text: string): string {
  return text.replace(
    /\\(?:u+([\da-fA-F]{4})|([0-3][0-7]{2}|[0-7]{1,2})|([bfnrt"'\\]))/g,
    (_escape, hex?: string, octal?: string, letter = '') => {
      if (hex) return String.fromCharCode(Number.parseInt(hex, 16));
      if (octal) return String.fromCharCode(Number.parseInt(octal, 8));
      return CONTROLS[letter] ?? letter;
    },
  );
}

/** Reads the lines of a Java properties file. */
export function parseProperties(lines: string[]): Map<string, string> {
  const properties = new Map<string, string>();
  let unfinished = '';
  for (const untrimmed of [...lines, '']) {
    const line = unfinished + untrimmed.trimStart();
    unfinished = '';
    if (line === '' || /^[#!]/.test(line)) continue;
    if (line.replaceAll('\\\\', '').endsWith('\\')) {
      unfinished = line.slice(0, -1);
      continue;
    }
    const [, key = '', value = ''] = /^((?:\\.|[^\\\s:=])*)\s*[:=]?\s*(.*)$/s.exec(line) ?? [];
    properties.set(unescapeProperty(key), unescapeProperty(value));
  }
  return properties;
}

function unescapeProperty(text: string): string {
  return text.replace(/\\(?:(u[\da-fA-F]{4}|[fnrt])|(.))/gs, (sequence, special?: string, plain = '') =>
    special ? unescapeJava(sequence) : plain,
  );
}
