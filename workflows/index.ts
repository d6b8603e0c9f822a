export { cancelSignal, pauseSignal, progressQuery, resumeSignal, throttleSignal } from './control/controller';
export { RemoveReceiptsWorkflow } from './control/execution';
export { ExportAllWorkflow, PreviewExportAllWorkflow } from './export/export-all-workflow';
export { ExportWorkflow, PreviewExportWorkflow, ScanExportWorkflow } from './export/export-workflow';
export { DropLogWorkflow } from './import/drop-log-workflow';
export { ImportAllWorkflow, PreviewImportAllWorkflow } from './import/import-all-workflow';
export { ImportWorkflow, MergeWorkflow, PreviewImportWorkflow, PreviewMergeWorkflow } from './import/import-workflow';
export { StepsWorkflow } from './jobs/steps-workflow';
export { VerifyWorkflow } from './jobs/verify-workflow';
