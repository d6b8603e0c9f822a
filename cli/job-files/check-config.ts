// Checks jobs as a worker would in a run's first step, with none of its secrets and no connection.
import { DecantError } from '../../job/errors';
import { partsOf } from '../../job/job-kinds';
import { isRecord } from '../../job/payloads';
import { CHECKS } from '../../transfer/check-job';
import { ConfiguredAccess } from '../../workers/config/access';
import { type DecantConfig, readConfigFile } from '../../workers/config/config';
import { usageError } from '../usage-error';
import type { JobFile } from './read-jobs';

class OfflineAccess extends ConfiguredAccess {
  /** Only the store knows its links, so paths are compared as they are written. */
  protected override async realPath(_: unknown, path: string): Promise<string> {
    return path;
  }
}

/** With `taskQueue`, only that queue's jobs are checked. */
export async function checkAgainstConfig(file: JobFile, configPath: string, taskQueue?: string): Promise<void> {
  const access = new OfflineAccess(withoutSecretSources(readConfigFile(configPath)) as DecantConfig);
  const jobs = file.jobs.filter((job) => taskQueue === undefined || job.taskQueue === taskQueue);
  if (taskQueue !== undefined && jobs.length === 0 && file.faultCount === 0)
    throw usageError(`No job in ${file.path} has that --task-queue, so --config would check none.`);
  for (const { name, tool, job } of jobs) {
    for (const [index, part] of partsOf(tool, job).entries()) {
      await CHECKS[part.kind](access, part.job).catch((error: unknown) => {
        if (!(error instanceof DecantError)) throw error;
        file.faultInPart(name, part, index, error.message, error.field?.split('.') ?? []);
      });
    }
  }
}

function withoutSecretSources(config: unknown): unknown {
  if (!isRecord(config)) return config;
  const kept = Object.entries(config).filter(([key]) => !/^(password|token|credential)(Env|File)$/.test(key));
  return Object.fromEntries(kept.map(([key, value]) => [key, withoutSecretSources(value)]));
}
