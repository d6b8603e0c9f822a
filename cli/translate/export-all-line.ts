import { type ExportAllJob, parseExportAllJob } from '../../job/export-all-job';
import { flagError } from '../usage-error';
import { readBridge } from './bridge';
import { readDirectExport, readNames, readSchemaFlag } from './connector';
import { readInputFormat } from './file-format';
import { readBadRows, readSharedFields } from './shared-flags';
import { checked, parseTransferLine, type TransferLine } from './transfer-line';

export type ExportAllLine = TransferLine<ExportAllJob>;

export function parseExportAllLine(args: string[]): ExportAllLine {
  return parseTransferLine('export-all-tables', args, (line, { database, resolveDir }) => {
    const dir = line.get('warehouse-dir');
    if (!dir) throw flagError('--warehouse-dir', "is required. Name the parent of the tables' directories.");
    if (readBridge(line)) {
      throw flagError(
        '--connect',
        'needs a JDBC driver, through which tables cannot change together. Export each by itself.',
      );
    }
    const tables = readNames(line, 'tables');
    if (tables?.length === 0)
      throw flagError('--tables', 'is empty. Name a table, or leave the flag out to export all.');
    line.refuseTogether('replace', 'upsert');
    line.refuseWithout('allow-empty', 'replace');
    line.refuseWithout('keep-previous', 'replace');
    const mode = (['replace', 'upsert'] as const).find((flag) => line.has(flag));
    const job: ExportAllJob = {
      source: { dir: resolveDir(dir), tables, exclude: readNames(line, 'exclude-tables') },
      destination: {
        database,
        schema: readSchemaFlag(line),
        mode,
        timeZone: line.get('time-zone'),
        allowEmpty: line.isOn('allow-empty'),
        keepPrevious: line.isOn('keep-previous'),
        allowReadOnly: line.isOn('allow-read-only'),
        round: line.isOn('round'),
      },
      format: readInputFormat(line, readDirectExport(line, mode)),
      ...readSharedFields(line, database),
      badRows: readBadRows(line, resolveDir),
    };
    return checked(job, parseExportAllJob);
  });
}
