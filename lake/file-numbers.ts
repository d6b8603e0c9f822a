export function nextFileNumber(names: string[], prefix: string): number {
  const numbered = names.filter((name) => name.startsWith(prefix) || name.startsWith('part'));
  const numbers = numbered.map((name) => (/-[mr]-(\d{5,9})(?!\d)/.exec(name) ?? /-(\d{5})(?![\da-f])/.exec(name))?.[1]);
  return numbers.reduce((next: number, digits) => Math.max(next, Number(digits ?? -1) + 1), 0);
}
