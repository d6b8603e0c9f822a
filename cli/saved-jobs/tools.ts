import type { ExportJob } from '../../job/export-job';
import type { ImportAllJob } from '../../job/import-all-job';
import type { ImportJob } from '../../job/import-job';
import { runExportLine } from '../commands/export';
import { runImportLine } from '../commands/import';
import { runImportAllLine } from '../commands/import-all-tables';
import { parseExportLine } from '../translate/export-line';
import { parseImportAllLine } from '../translate/import-all-line';
import { parseImportLine } from '../translate/import-line';
import type { TransferLine } from '../translate/transfer-line';

export type Job = (ImportJob | ImportAllJob | ExportJob) & Pick<ImportJob, 'incremental'>;

/** A parsed import or export. */
export type Line = TransferLine<Job>;

interface SavableTool {
  workflowType: string;
  parse(args: string[]): Line | 'help';
  run(line: Line): Promise<void>;
}

export type SavableName = 'import' | 'import-all-tables' | 'export';

export const SAVABLE: Record<SavableName, SavableTool> = {
  import: { workflowType: 'ImportWorkflow', parse: parseImportLine, run: runImportLine },
  'import-all-tables': { workflowType: 'ImportAllWorkflow', parse: parseImportAllLine, run: runImportAllLine },
  export: { workflowType: 'ExportWorkflow', parse: parseExportLine, run: runExportLine },
};

export function toolOfWorkflow(workflowType: string | undefined): SavableName | undefined {
  return (Object.keys(SAVABLE) as SavableName[]).find((tool) => SAVABLE[tool].workflowType === workflowType);
}
