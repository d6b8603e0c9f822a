// What the compiler leaves undone: WebAssembly, the workflow bundle, the published JSON Schema, the JDBC bridge's source, the alert rules and the command's mode.
import { chmod, copyFile, mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { bundleWorkflowCode, DefaultLogger } from '@temporalio/worker';
import { z } from 'zod';
import { jobFileJsonSchema } from '../cli/job-files/file-schema';
import { exportAllJobSchema } from '../job/export-all-job';
import { exportJobSchema } from '../job/export-job';
import { importAllJobSchema } from '../job/import-all-job';
import { importJobSchema } from '../job/import-job';
import { mergeJobSchema } from '../job/merge-job';
import { stepsJobSchema } from '../job/steps-job';
import { FAILURE_CONVERTER_PATH, WORKFLOW_BUNDLE_PATH, WORKFLOWS_PATH } from '../workers/built-files';
import { buildWasm } from './build-wasm';
import { writeBundle } from './bundle';

const dist = join(__dirname, '..');

/** The source map that ends a workflow bundle names each file by its whole path on this machine. */
function withRelativePaths(code: string): string {
  const start = code.lastIndexOf(',') + 1;
  const sourceMap = Buffer.from(code.slice(start), 'base64').toString();
  return code.slice(0, start) + Buffer.from(sourceMap.replaceAll(join(dist, '../'), '')).toString('base64');
}

async function finishBuild(): Promise<void> {
  await buildWasm();
  const { code } = await bundleWorkflowCode({
    workflowsPath: WORKFLOWS_PATH,
    failureConverterPath: FAILURE_CONVERTER_PATH,
    logger: new DefaultLogger('WARN'),
  });
  await mkdir(join(dist, 'bundles'), { recursive: true });
  await writeFile(WORKFLOW_BUNDLE_PATH, withRelativePaths(code));
  await writeBundle();

  await mkdir(join(dist, 'schemas'), { recursive: true });
  for (const [name, schema] of Object.entries({
    'import-job': importJobSchema,
    'import-all-job': importAllJobSchema,
    'export-job': exportJobSchema,
    'export-all-job': exportAllJobSchema,
    'merge-job': mergeJobSchema,
    'steps-job': stepsJobSchema,
  })) {
    const json = JSON.stringify(z.toJSONSchema(schema, { io: 'input' }), undefined, 2);
    await writeFile(join(dist, 'schemas', `${name}.json`), `${json}\n`);
  }
  await writeFile(join(dist, 'schemas', 'jobs-file.json'), `${JSON.stringify(jobFileJsonSchema(), undefined, 2)}\n`);

  const bridge = 'databases/jdbc/bridge/Bridge.java';
  await copyFile(join(dist, '..', bridge), join(dist, bridge));

  await copyFile(join(dist, '../workers/monitoring/alerts.yml'), join(dist, 'alerts.yml'));

  await chmod(join(dist, 'cli/main.js'), 0o755);
}

void finishBuild();
