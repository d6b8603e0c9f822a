export { cancelSignal, pauseSignal, progressQuery, resumeSignal, throttleSignal } from './control/controller';
export { RemoveReceiptsWorkflow } from './control/execution';
export { ExportWorkflow, PreviewExportWorkflow } from './export/export-workflow';
export { ImportAllWorkflow, PreviewImportAllWorkflow } from './import/import-all-workflow';
export { ImportWorkflow, PreviewImportWorkflow } from './import/import-workflow';
export { MergeWorkflow, PreviewMergeWorkflow } from './import/merge-workflow';
