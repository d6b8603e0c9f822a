import type { TargetColumn } from '../../../../job/export-steps';

/** How a batch spells its rows. */
export interface BatchSyntax {
  rowStart: string;
  separator: string;
  rowEnd: string;
  null: string;
  /** Surrounds text and times. */
  quote: string;
  /** Comes before hex digits, which `quote` ends. */
  hexStart: string;
  /** For each byte of text, the one that goes before it, or zero. */
  escapes: Uint8Array;
}

export const INFILE: BatchSyntax = {
  rowStart: '',
  separator: '\t',
  rowEnd: '\n',
  null: '\\N',
  quote: '',
  hexStart: '',
  escapes: escapeTable({ '\t': '\\', '\n': '\\', '\\': '\\' }),
};

/** In hex, which means the same under every `sql_mode`. */
export const INFILE_CLAUSES =
  "CHARACTER SET utf8mb4 FIELDS TERMINATED BY X'09' ENCLOSED BY '' ESCAPED BY X'5c' LINES TERMINATED BY X'0a'";

/** `(1,'a'),(2,NULL),` */
export function valuesSyntax(backslashEscapes: boolean): BatchSyntax {
  const escapes = escapeTable({ "'": "'", ...(backslashEscapes && { '\\': '\\' }) });
  return { rowStart: '(', separator: ',', rowEnd: '),', null: 'NULL', quote: "'", hexStart: "X'", escapes };
}

/** The literals of one row in that syntax, by the names of their columns. */
export function splitValues(row: string, columns: TargetColumn[]): Map<string, string> {
  const literals = row.slice(1, -1).match(/X?(?:'[^']*')+|[^,]+/g) ?? [];
  return new Map(columns.map((column, index) => [column.name, literals[index] as string]));
}

function escapeTable(escapes: Record<string, string>): Uint8Array {
  const table = new Uint8Array(256);
  for (const [character, lead] of Object.entries(escapes)) table[character.charCodeAt(0)] = lead.charCodeAt(0);
  return table;
}
