import type { ProofActivities } from '../job/proof';
import { copySnapshot } from '../transfer/verify/copy-snapshot';
import { validateFiles } from '../transfer/verify/validate-files';
import { validateStaging } from '../transfer/verify/validate-staging';
import type { WorkerContext } from '../transfer/worker-context';
import { activity } from './activity';

export function createProofActivities(context: WorkerContext): ProofActivities {
  return {
    decantValidateFiles: activity((signal, ...args) => validateFiles(context, ...args, signal)),
    decantValidateStaging: activity((signal, run) => validateStaging(context, run, signal)),
    decantCopySnapshot: activity((signal, ...args) => copySnapshot(context, ...args, signal)),
  };
}
