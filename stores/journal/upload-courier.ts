import { unless } from '../../job/errors';
import { mapConcurrent } from '../../job/map-concurrent';
import { readJsonFile, toJsonFile } from '../json-file';
import type { ObjectStore } from '../store';
import { type Courier, type Shipment, targetChanged } from './courier';
import { markOf, planStage, type Stage, type Step, type UploadPlan, uploadPlanSchema } from './upload-plan';
import { SUCCESS_FILE, type WorkFolder } from './work-folder';

const FIRST_PLAN = '-1.json';
const REMEDY = 'Check the target by hand, delete this folder, and run again.';

/**
 * Delivers with no rename, by the one thing that an object store does only once: finishing an upload.
 *
 * A delete can be tied to nothing but an object's content, which a later run may write again. So an old object is first
 * replaced by a tombstone that names the commit, and only that is deleted.
 *
 * Plans are numbered like records, and each number is won once. A plan is followed by that of the next stage, or by
 * another of its own if the bucket has aborted its uploads. They count only while the first one exists.
 */
export class UploadCourier implements Courier {
  constructor(private readonly store: ObjectStore) {}

  async prepare(shipment: Shipment): Promise<void> {
    const { steps } = await this.#writePlan(shipment, 1, 'files');
    // The claim has checked this too, unless the target was empty then.
    if (steps.some(({ action }) => action === 'remove')) await this.store.checkConditions(shipment.work.path, true);
  }

  async isPending(shipment: Shipment): Promise<boolean> {
    return this.#hasPlan(shipment, 1);
  }

  async deliver(shipment: Shipment): Promise<void> {
    try {
      for (let number = 1; ; number++) {
        if (await this.#hasPlan(shipment, number + 1)) continue;
        const plan = await this.#read(planPath(shipment, number));
        // In this order, since a stale attempt can write a later plan once the folder has gone.
        if (!plan || plan.stage === 'done' || !(await this.isPending(shipment))) return;
        const isCarriedOut = await this.#carryOut(shipment, plan);
        if (!isCarriedOut) await this.#abort([plan]);
        if ((await this.#hasPlan(shipment, number + 1)) || !(await this.isPending(shipment))) continue;
        const next = plan.stage === 'files' && shipment.delivery.successFile ? 'success' : 'done';
        await this.#writePlan(shipment, number + 1, isCarriedOut ? next : plan.stage);
      }
    } catch (error) {
      // Whoever finished meanwhile has swept away what this attempt was using.
      if (await this.isPending(shipment)) throw error;
    }
  }

  async discard(work: WorkFolder): Promise<void> {
    const paths = (await this.store.list(work.uploads)).map(({ name }) => `${work.uploads}/${name}`);
    const plans = await mapConcurrent(paths, (path) => this.#read(path));
    await this.#abort(plans.filter((plan) => plan !== undefined));
    for (const path of paths) if (path.endsWith(FIRST_PLAN)) await this.store.removeObject(path);
    await this.store.remove(work.path);
  }

  async #writePlan(shipment: Shipment, number: number, stage: Stage): Promise<UploadPlan> {
    const plan = await planStage(this.store, shipment, stage);
    await this.store.createExclusive(planPath(shipment, number), toJsonFile(plan));
    return plan;
  }

  /** False if an upload has been lost. */
  async #carryOut(shipment: Shipment, { steps, markers }: UploadPlan): Promise<boolean> {
    const turnOf = ({ name, action }: Step): number => (name === SUCCESS_FILE ? 0 : action === 'remove' ? 2 : 1);
    for (const turn of [0, 1, 2]) {
      const due = steps.filter((step) => turnOf(step) === turn);
      if ((await mapConcurrent(due, (step) => this.#take(shipment, step))).includes(false)) return false;
    }
    await mapConcurrent(markers, (name) => this.store.removeObject(`${shipment.target}/${name}`));
    return true;
  }

  /** Whether the step has had its effect, now or earlier. */
  async #take({ target, delivery }: Shipment, step: Step): Promise<boolean> {
    const path = `${target}/${step.name}`;
    const outcome = await this.store.finishUpload({ path, id: step.id }, step.parts, step.action !== 'add');
    if (outcome === 'finished' && step.action !== 'remove') return true;

    const found = await this.store.readMark(path);
    const isOwn = found?.mark === markOf(delivery, step);
    if (step.action === 'remove') {
      if (found && isOwn) await this.store.removeObject(path, found.version);
      return !found || isOwn;
    }
    if (outcome === 'taken' && !isOwn) throw targetChanged(target, `Move ${path} away`);
    return isOwn;
  }

  async #abort(plans: UploadPlan[]): Promise<void> {
    const paths = new Map(plans.flatMap(({ target, steps }) => steps.map(({ id, name }) => [id, `${target}/${name}`])));
    await mapConcurrent([...paths], ([id, path]) => this.store.abortUpload({ path, id }));
  }

  async #hasPlan(shipment: Shipment, number: number): Promise<boolean> {
    return (await this.store.readMark(planPath(shipment, number))) !== undefined;
  }

  #read(path: string): Promise<UploadPlan | undefined> {
    return unless('NotFound', readJsonFile(this.store, path, uploadPlanSchema, REMEDY));
  }
}

function planPath({ work, delivery }: Shipment, number: number): string {
  return `${work.uploads}/${delivery.folder}-${number}.json`;
}
