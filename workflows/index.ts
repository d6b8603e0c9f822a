export { RemoveReceiptsWorkflow } from './execution';
export { ExportWorkflow, PreviewExportWorkflow } from './export-workflow';
export { ImportAllWorkflow, PreviewImportAllWorkflow } from './import-all-workflow';
export { ImportWorkflow, PreviewImportWorkflow } from './import-workflow';
export { MergeWorkflow, PreviewMergeWorkflow } from './merge-workflow';
export { cancelSignal, pauseSignal, progressQuery, resumeSignal, throttleSignal } from './messages';
