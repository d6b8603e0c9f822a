import { activityInfo } from '@temporalio/activity';
import { DecantError } from '../job/errors';
import type { RunReport } from '../job/job-runs';
import { routeOf } from '../job/run-summary';

const TIMEOUT_MS = 10_000;
const PASSING_STATUSES = [408, 429];

/** Tells of a run's failure. The URL is a secret, so no error here quotes it, or the server's answer. */
export async function callWebhook(url: string, report: RunReport, signal: AbortSignal): Promise<void> {
  const { workflowExecution, workflowType, namespace, taskQueue } = activityInfo();
  const { job, jobName, code, error } = report;
  const route = routeOf(job);
  const copied = [route.source, route.destination].filter(Boolean).join(' → ');
  const subject = jobName === undefined ? `run ${workflowExecution?.workflowId}` : `job ${jobName}`;
  const text = forSlack(`Decant ${subject} failed${copied && ` (${copied})`}: ${error}`);
  const facts = { job: jobName, ...route, code, error, ...workflowExecution, workflowType, namespace, taskQueue };

  const { origin, pathname, search, username, password } = new URL(url);
  const login = Buffer.from(decodeURIComponent(`${username}:${password}`)).toString('base64');
  const response = await fetch(origin + pathname + search, {
    method: 'POST',
    headers: { 'content-type': 'application/json', ...((username || password) && { authorization: `Basic ${login}` }) },
    body: JSON.stringify({ text, ...facts }),
    // A redirect would turn the POST into a GET, whose success would hide that nobody was told.
    redirect: 'manual',
    signal: AbortSignal.any([signal, AbortSignal.timeout(TIMEOUT_MS)]),
  }).catch(({ name, cause }: Error) => {
    const reason = (cause as NodeJS.ErrnoException | undefined)?.code ?? name;
    throw new DecantError('Unavailable', `The webhook cannot be reached (${reason}).`);
  });
  await response.body?.cancel().catch(() => undefined);
  if (response.ok) return;
  const isPassing = response.status >= 500 || PASSING_STATUSES.includes(response.status);
  const message = `The webhook answered with status ${response.status}. Check its URL in the worker's configuration.`;
  throw new DecantError(isPassing ? 'Unavailable' : 'Refused', message);
}

/** An error may quote a row's value, which Slack must not read as a link or a mention. */
function forSlack(text: string): string {
  return text.replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll('>', '&gt;');
}
