import { type ActivityOptions, proxyActivities, setHandler } from '@temporalio/workflow';
import { INLINE_BYTES, jsonBytes, type Reference, shortHash } from '../../job/payloads';
import { valueQuery } from './messages';

type Step = (...args: unknown[]) => Promise<unknown>;

const references = new Map<unknown, Reference>();
const values = new Map<string, unknown>();

/**
 * As `proxyActivities`, but an argument's large fields, such as the job or the columns, go by reference. A worker asks
 * for each once, however many splits it runs. A large value must not be changed after it has been passed.
 */
export function proxySteps<Steps>(options: ActivityOptions): Steps {
  const activities = proxyActivities<Record<string, Step>>(options);
  const stepOf =
    (name: string): Step =>
    (...args) =>
      (activities[name] as Step)(...args.map(shorten));
  return new Proxy({}, { get: (_, name) => stepOf(String(name)) }) as Steps;
}

function shorten(argument: unknown): unknown {
  if (typeof argument !== 'object' || argument === null || Array.isArray(argument)) return referIfLarge(argument);
  return Object.fromEntries(Object.entries(argument).map(([name, field]) => [name, referIfLarge(field)]));
}

function referIfLarge(value: unknown): unknown {
  if (references.has(value)) return references.get(value);
  if (jsonBytes(value) <= INLINE_BYTES) return value;
  // Named by its content, so that a replay finds it again whatever else the workflow has passed by then.
  const json = JSON.stringify(value);
  const reference = { decantValue: `${json.length}-${shortHash(json)}` };
  // Two values can have one hash, and a split would then be given another's range.
  while (JSON.stringify(values.get(reference.decantValue) ?? value) !== json) reference.decantValue += '+';
  references.set(value, reference);
  values.set(reference.decantValue, value);
  setHandler(valueQuery, (key) => values.get(key), { description: 'For the steps of the run itself.' });
  return reference;
}
