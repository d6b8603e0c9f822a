import { statSync } from 'node:fs';
import { expect, test } from 'vitest';
import { python } from '../support/iceberg';
import { edgeFiles, fileOfColumns, SAMPLES, type Sample } from '../unit/formats/parquet-values';

test("the bounds of every type hold PyArrow's least and greatest value, and its filters find both", async () => {
  const paths = Object.values(SAMPLES).flatMap((sample) => edgeFiles(sample).map(({ path }) => path));
  const code = `
    import pyarrow as pa, pyarrow.compute as pc, pyarrow.parquet as pq
    def bounded(path, index):
        column, found = pq.read_table(path).column(index), pq.read_metadata(path).row_group(0).column(index).statistics
        ends = list(pc.min_max(column).values())
        if not (found and found.has_min_max):
            return False
        for end in ends:
            assert found.min <= end.as_py() <= found.max, (path, index)
            kept = pq.read_table(path, columns=[f'c{index}'], filters=pc.field(f'c{index}') == end)
            assert len(kept) == pc.sum(pc.equal(column, end)).as_py(), (path, index)
        return True
    [any([bounded(path, index) for index in range(min(6, pq.read_metadata(path).num_columns))]) for path in paths]`;
  expect(await python(code, { paths })).toEqual(paths.map(() => true));
});

test("orders take no more room than with PyArrow's defaults", async () => {
  const pick = (row: number, count: number) =>
    (Math.imul(Math.imul(row, row + count) ^ (row >> 5), 0x9e3779b1) >>> 7) % count;
  const shapes: [Sample, (row: number) => number][] = [
    [SAMPLES.int32, (row) => row],
    [SAMPLES.int64, (row) => 3 * row],
    [SAMPLES.int32, (row) => pick(row, 20_000)],
    [SAMPLES['decimal(12)'], (row) => pick(row, 200)],
    [SAMPLES.double, (row) => pick(row, 2000)],
    [SAMPLES.string, (row) => pick(row, 5)],
    [SAMPLES.string, (row) => pick(row, 3000)],
  ];
  const rows = [...Array(60_000).keys()];
  const path = fileOfColumns(shapes.map(([sample, shape]) => [sample, rows.map((row) => sample.nth(shape(row)))]));
  await python("import pyarrow.parquet as pq; pq.write_table(pq.read_table(path), path + '.theirs'); 0", { path });
  expect(statSync(path).size).toBeLessThanOrEqual(statSync(`${path}.theirs`).size);
});
