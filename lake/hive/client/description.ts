// Reads what DESCRIBE prints. Hive can print JSON instead, but only by a setting that authorization forbids.

import type { HiveColumn } from '../table-plan';
import type { HiveRow } from './session';

type Properties = Record<string, string>;

/** Where and how the files of a table or partition are kept, in the metastore's own terms. */
export interface Storage {
  cols: HiveColumn[];
  location?: string;
  inputFormat?: string;
  outputFormat?: string;
  serdeInfo: { serializationLib?: string; parameters: Properties };
  numBuckets: number;
  bucketCols: string[];
  sortCols: { col: string; order: number }[];
  storedAsSubDirectories: boolean;
}

/** Hive describes a partition in the same terms. */
export interface TableDefinition {
  sd: Storage;
  parameters: Properties;
  /** Without the partition keys. */
  columns: HiveColumn[];
  partitionKeys: HiveColumn[];
  tableType: string;
  createTime: number;
}

/** Hive 2.1 prints the line breaks of a comment as they are, so not every row among the columns is one. */
const TYPE =
  /^(?:(?:tiny|small|big)?int|boolean|float|double|string|binary|date|timestamp.*|void|(?:decimal|(?:var)?char)\(.*|(?:array|map|struct|uniontype)<.*)$/;
const ESCAPES: Properties = { b: '\b', t: '\t', n: '\n', f: '\f', r: '\r' };

/** The FORMATTED form has every fact, but pads values with spaces. `unpadded`, the EXTENDED form, shows where a value ends. */
export function readDescription(formatted: HiveRow[], unpadded: string): TableDefinition {
  const details = formatted.findLastIndex(([title]) => /^# Detailed \w+ Information$/.test(title ?? ''));
  const keys = formatted.findLastIndex(([title]) => title === '# Partition Information');
  const columns = readColumns(formatted.slice(0, keys < 0 ? details : keys));
  const rows = formatted.slice(details);
  const [, createTime] = /, createTime:(\d+), /.exec(unpadded) ?? [];

  const fact = (label: string): string | undefined =>
    rows.find(([first]) => first?.trimEnd() === `${label}:`)?.[1]?.trimEnd();
  return {
    columns,
    partitionKeys: keys < 0 ? [] : readColumns(formatted.slice(keys, details)),
    tableType: fact('Table Type') ?? '',
    createTime: Number(createTime),
    parameters: readProperties(rows, /^(Table|Partition) Parameters:/, unpadded.split('skewedInfo:').at(-1) ?? ''),
    sd: {
      cols: columns,
      location: fact('Location'),
      inputFormat: fact('InputFormat'),
      outputFormat: fact('OutputFormat'),
      serdeInfo: {
        serializationLib: fact('SerDe Library'),
        parameters: readProperties(rows, /^Storage Desc Params:/, unpadded),
      },
      numBuckets: Number(fact('Num Buckets') ?? 0),
      bucketCols: fact('Bucket Columns')?.slice(1, -1).split(', ').filter(Boolean) ?? [],
      sortCols: [...(fact('Sort Columns') ?? '').matchAll(/Order\(col:(.*?), order:(\d)/g)].map(
        ([, col = '', order]) => ({ col, order: Number(order) }),
      ),
      storedAsSubDirectories: fact('Stored As SubDirectories') === 'Yes',
    },
  };
}

function readColumns(rows: HiveRow[]): HiveColumn[] {
  return rows.flatMap(([name, type]) => (name && type && TYPE.test(type) ? { name: unescapeJava(name), type } : []));
}

function readProperties(rows: HiveRow[], title: RegExp, unpadded: string): Properties {
  const start = rows.findIndex(([first]) => title.test(first ?? ''));
  const properties: Properties = {};
  for (const [indent, paddedKey, padded] of start < 0 ? [] : rows.slice(start + 1)) {
    if (indent !== '' || !paddedKey) break;
    const [key, escaped] = [paddedKey.trimEnd(), (padded ?? '').replace(/ +$/, '')];
    const value = unescapeJava(escaped);
    // Only later versions escape the unpadded text.
    const rest = unpadded.split(`${key}=${value} `)[1] ?? unpadded.split(`${key}=${escaped} `)[1];
    properties[key] = rest === undefined ? value : `${value} ${/^ */.exec(rest)}`;
  }
  return properties;
}

function unescapeJava(text: string): string {
  return text.replace(/\\(?:u([\dA-F]{4})|(.))/g, (_, code: string | undefined, letter: string) =>
    code ? String.fromCharCode(Number.parseInt(code, 16)) : (ESCAPES[letter] ?? letter),
  );
}
