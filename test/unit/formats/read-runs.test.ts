import { expect, test } from 'vitest';
import { readRuns } from '../../../formats/parquet/read-runs';
import { draws } from './lines';

function pack(values: number[], width: number): number[] {
  const bits = values.reduceRight((all, value) => (all << BigInt(width)) | BigInt(value), 0n);
  return Array.from({ length: Math.ceil((values.length * width) / 8) }, (_, at) =>
    Number(BigInt.asUintN(8, bits >> BigInt(8 * at))),
  );
}

test('runs of every width are read, also if the last has no padding, and one that is cut short is an error', () => {
  for (let width = 1; width <= 32; width++) {
    const { below } = draws(width);
    const draw = (length: number) => Array.from({ length }, () => below(2 ** Math.min(width, 31)));
    const [first, repeated, last] = [draw(16), draw(1), draw(11)];
    const twoGroups = (2 << 1) | 1;
    const hundredTimes = [0xc8, 1];
    const runs = [twoGroups, pack(first, width), hundredTimes, pack(repeated, width), twoGroups, pack(last, width)];
    const bytes = Uint8Array.from(runs.flat());
    const into = new Int32Array(127);
    readRuns(bytes, width, into);
    expect([...into], `${width} bits`).toEqual([...first, ...Array(100).fill(repeated[0]), ...last]);
    expect(() => readRuns(bytes.subarray(0, -1), width, into)).toThrow('too few values');
  }
});
