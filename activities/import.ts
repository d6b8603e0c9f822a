import type { ImportActivities } from '../job/import-steps';
import { openTarget } from '../lake/destinations';
import { Pages } from '../lake/pages';
import { findBoundaries } from '../transfer/import/boundary';
import { checkImport } from '../transfer/import/check';
import { claimDirectory } from '../transfer/import/claim';
import { copySplit } from '../transfer/import/copy-split';
import { previewImport } from '../transfer/import/preview';
import { probe } from '../transfer/import/probe';
import { abortImport, publishImport } from '../transfer/import/publish';
import type { WorkerContext } from '../transfer/worker-context';
import { activity, openingActivity } from './activity';
import { packProbe } from './payloads';
import { publishActivity } from './publish-activity';

export function createImportActivities(context: WorkerContext): ImportActivities {
  const { access } = context;
  return {
    decantCheckImport: activity((_, job, nominalTime) => checkImport(access, job, nominalTime)),
    decantPreviewImport: openingActivity((signal, job) => previewImport(access, job, signal)),
    decantClaimDirectory: activity((signal, run) => claimDirectory(access, run, signal)),
    decantProbeSource: openingActivity(async (signal, { job, claim }) =>
      packProbe(await probe(access, job, signal, claim), job),
    ),
    decantFindBoundaries: activity((signal, run, found) => findBoundaries(access, run, found, signal)),
    decantCopySplit: activity((signal, run, split) => copySplit(context, run, split, signal)),
    decantTurnPage: activity(async (_, { job, claim }, page) => {
      const { journal } = await openTarget(access, job, claim);
      return new Pages(journal, claim.number).turn(page);
    }),
    decantPublishImport: publishActivity((signal, run, publication) => publishImport(access, run, publication, signal)),
    decantAbortImport: activity((signal, run, claim) => abortImport(access, run, claim, signal)),
  };
}
