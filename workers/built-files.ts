import { join } from 'node:path';

export const builtFile = (path: string): string => join(__dirname, '..', path);

export const WORKFLOWS_PATH = builtFile('workflows/index.js');

/** Made by the build, since bundling at start-up would take seconds. */
export const WORKFLOW_BUNDLE_PATH = builtFile('bundles/workflows.js');

export const FAILURE_CONVERTER_PATH = builtFile('workers/failure-converter.js');
