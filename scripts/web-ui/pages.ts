// What a person does in Temporal's Web UI.
import { setTimeout as sleep } from 'node:timers/promises';
import { type Browser, chromium, type Locator, type Page } from 'playwright-core';

const PATIENCE_MS = 120_000;
const GLANCE_MS = 4000;

/** It can reach 127.0.0.1 and nothing else. */
export function launchBrowser(): Promise<Browser> {
  return chromium.launch({
    executablePath: process.env.CHROMIUM,
    args: [
      '--disable-gpu',
      '--disable-quic',
      '--disable-background-networking',
      '--disable-component-update',
      '--disable-sync',
      '--no-proxy-server',
      '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1',
    ],
  });
}

/** The editor grows as it loses the focus, which would move a button from under the next click. */
async function typeJson(editor: Locator, value: object): Promise<void> {
  await editor.fill(JSON.stringify(value, undefined, 2));
  await editor.blur();
}

export class RunPages {
  constructor(
    private readonly page: Page,
    private readonly workflowsUrl: string,
    private readonly workflowId: string,
  ) {
    page.setDefaultTimeout(PATIENCE_MS);
  }

  async start(workflowType: string, taskQueue: string, job: object): Promise<void> {
    const { page } = this;
    await page.goto(`${this.workflowsUrl}/start-workflow`);
    await page.getByRole('textbox', { name: 'Workflow ID' }).fill(this.workflowId);
    await page.getByRole('textbox', { name: 'Task Queue' }).fill(taskQueue);
    await page.getByRole('textbox', { name: 'Workflow Type' }).fill(workflowType);
    await typeJson(page.locator('.cm-content'), job);
    const [started] = await Promise.all([
      page.waitForResponse((response) => response.request().method() === 'POST'),
      page.getByRole('button', { name: 'Start Workflow' }).click(),
    ]);
    const { runId } = (await started.json()) as { runId: string };
    await page.goto(`${this.workflowsUrl}/${this.workflowId}/${runId}/user-metadata`);
  }

  /** The run's current details, once they match. The key R refreshes them. */
  async readUntil(wanted: RegExp): Promise<string> {
    const details = this.page.locator('iframe').contentFrame().locator('main');
    for (const deadline = Date.now() + PATIENCE_MS; Date.now() < deadline; await sleep(GLANCE_MS)) {
      const text = (await details.innerText()).trim().replace(/\s+/g, ' ');
      if (wanted.test(text)) return text;
      await this.page.keyboard.press('r');
    }
    throw new Error(`The run's details never matched ${wanted}.`);
  }

  async signal(name: string, input?: object): Promise<void> {
    const { page } = this;
    await page.getByRole('button', { name: 'More Actions' }).click();
    await page.getByRole('menuitem', { name: 'Send a Signal' }).click();
    const dialog = page.getByRole('dialog');
    await dialog.getByRole('button', { name: 'Select a signal' }).click();
    await page.getByRole('option', { name: new RegExp(`^${name} `) }).click();
    if (input) await typeJson(dialog.locator('.cm-content'), input);
    await dialog.getByRole('button', { name: 'Submit' }).click();
    await dialog.waitFor({ state: 'hidden' });
  }
}
