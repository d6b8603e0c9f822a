import { OutputBuffer } from '../../../bytes/output-buffer';
import { ForwardingSink } from '../../../formats/rules/forwarding-sink';
import { ReplacingSink } from '../../../formats/rules/value-rules';
import { resolveDialect } from '../../../formats/text/dialect';
import { DelimiterReplacer } from '../../../formats/text/field-writer';
import type { Column } from '../../../job/columns';
import { DecantError } from '../../../job/errors';
import { type Format, formatSchema, type TextFormat } from '../../../job/format';
import type { Altered } from '../../../job/result';
import { type RowSink, ValueError } from '../../../job/row-sink';
import { EXACT_DIALECT, filledColumns, type HiveColumn, type TablePlan } from '../table-plan';
import { fitToTable, type Slot, type Writer } from './fit-sink';
import { PartitionKeySink } from './partition-sorter';
import { RowSpool } from './row-spool';
import { TextTableSink } from './text-sink';

const TEXT: Column = { name: '', kind: 'text', sourceType: 'text', nullable: true, unsigned: false };

/** Puts in front of `next` what the job asks to have changed, and then what the table's types demand. */
export function withTableRules(
  next: RowSink,
  columns: Column[],
  plan: TablePlan,
  job: Format,
  altered: Altered,
): RowSink {
  const slots = filledColumns(plan).map((column) => ({ ...column, isKey: !plan.columns.includes(column) }));
  const format = job.type === 'text' ? job : (formatSchema.parse({}) as TextFormat);
  const { tableDialect } = plan;
  const dialect = tableDialect ?? plan.dialect;
  const table = tableDialect
    ? new TextTableSink(next, slots, tableDialect, format.nullText === dialect.nullText)
    : next;
  let sink = fitToTable(table, columns, slots, plan, altered);

  const rules = slots.map((slot, index): NullRule => {
    if (plan.merge?.key.includes(slot.name)) return 'merge key';
    return substituteFor(columns[index]?.kind === 'text' ? format.nullText : format.nullOther, slot, plan);
  });
  if (rules.some(Boolean)) {
    const texts = slots.map(() => TEXT);
    sink = new NullRuleSink(sink, rules, fitToTable(table, texts, slots, plan, altered));
  }
  if (format.replaceDelimiters === undefined) return sink;

  const { field, escape: escaper } = dialect;
  const delimiters = { field: String.fromCharCode(field), record: '\n', encloseAll: false };
  const syntax = resolveDialect({ spelling: 'jdbc', delimiters: escaper === undefined ? delimiters : undefined });
  return new ReplacingSink(sink, new DelimiterReplacer(syntax, format.replaceDelimiters), altered);
}

/** A marker shows as itself, unless it is Hive's own or the column's type cannot hold it. */
function substituteFor(marker: string | undefined, slot: Slot, plan: TablePlan): Buffer | undefined {
  const { nullText } = plan.tableDialect ?? plan.dialect;
  if (marker === undefined || marker === nullText || marker === EXACT_DIALECT.nullText) return undefined;
  if (slot.type === 'boolean' && !/^(true|false)$/i.test(marker)) return undefined;
  return faultOf(marker, slot, plan, new RowSpool(new OutputBuffer())) ? undefined : Buffer.from(marker);
}

/** A fixed partition value as Hive spells it: `07` is `7` for an integer key. */
export function spellPartitionValue(key: HiveColumn, value: string): string {
  const keys = new PartitionKeySink([key]);
  const fault = faultOf(value, { ...key, isKey: true }, { route: 'direct', storedAs: 'text' }, keys);
  if (!fault) return keys.values[0] as string;
  const field = 'destination.hive.partition';
  throw new DecantError('InvalidJob', `In \`${field}\`, ${fault.message}`, field);
}

function faultOf(text: string, slot: Slot, writer: Writer, sink: RowSink): Error | undefined {
  const bytes = Buffer.from(text);
  try {
    fitToTable(sink, [TEXT], [slot], writer, {}).text(0, bytes, 0, bytes.length);
    return undefined;
  } catch (error) {
    if (error instanceof ValueError) return error;
    throw error;
  }
}

/** What becomes of NULL in a column: itself, a text that stands in for it, or a refusal. */
type NullRule = undefined | Buffer | 'merge key';

class NullRuleSink extends ForwardingSink {
  constructor(
    next: RowSink,
    private readonly rules: NullRule[],
    /** Reads text as the type of any column. */
    private readonly fromText: RowSink,
  ) {
    super(next);
  }

  override null(column: number): void {
    const rule = this.rules[column];
    if (rule === undefined) this.next.null(column);
    else if (rule !== 'merge key') this.fromText.text(column, rule, 0, rule.length);
    else throw new ValueError(column, 'the merge key is NULL. Give it a value, or merge by another key.');
  }
}
