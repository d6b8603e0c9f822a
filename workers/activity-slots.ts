import { EventEmitter, once } from 'node:events';
import type { ActivitySlotInfo, CustomSlotSupplier, SlotPermit, WorkerOptions } from '@temporalio/worker';

/** The SDK's own, which it applies only where no tuner is given. */
const DEFAULT_SLOTS = { workflows: 40, others: 100 };

/**
 * Exempts Decant's steps from a worker's limit on activities. They wait for a connection or a claim inside their
 * activities, and would crowd out both the host's own and the steps that they wait for. `maxConnections` bounds their work.
 */
export function withFreeSlots(options: WorkerOptions): WorkerOptions {
  if (options.tuner) return options;
  const {
    maxConcurrentActivityTaskExecutions: activities = DEFAULT_SLOTS.others,
    maxConcurrentWorkflowTaskExecutions: workflows = DEFAULT_SLOTS.workflows,
    maxConcurrentLocalActivityExecutions: localActivities = DEFAULT_SLOTS.others,
    maxConcurrentNexusTaskExecutions: nexusTasks = DEFAULT_SLOTS.others,
    ...rest
  } = options;
  return {
    ...rest,
    tuner: {
      activityTaskSlotSupplier: activitySlots(activities),
      workflowTaskSlotSupplier: { type: 'fixed-size', numSlots: workflows },
      localActivityTaskSlotSupplier: { type: 'fixed-size', numSlots: localActivities },
      nexusTaskSlotSupplier: { type: 'fixed-size', numSlots: nexusTasks },
    },
  };
}

function activitySlots(limit: number): CustomSlotSupplier<ActivitySlotInfo> {
  const taken = new Set<SlotPermit>();
  const releases = new EventEmitter().setMaxListeners(0);

  function tryReserveSlot(): SlotPermit | null {
    if (taken.size >= limit) return null;
    const permit = {};
    taken.add(permit);
    return permit;
  }

  function releaseSlot({ permit }: { permit: SlotPermit }): void {
    taken.delete(permit);
    releases.emit('release');
  }

  return {
    type: 'custom',
    tryReserveSlot,
    releaseSlot,
    async reserveSlot(_, signal) {
      while (taken.size >= limit) await once(releases, 'release', { signal }).catch(() => signal.throwIfAborted());
      return tryReserveSlot() as SlotPermit;
    },
    markSlotUsed({ slotInfo, permit }) {
      if (/^decant[A-Z]/.test(slotInfo.activityType)) releaseSlot({ permit });
    },
  };
}
