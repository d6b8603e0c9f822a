import { DecantError } from '../../job/errors';
import { secretOf } from './access';
import { type DecantConfig, parseConfig } from './config';

/** Gives a function that reads the URL anew, so that its file may change. A worker does not start with a bad one. */
export function webhookOf(config: DecantConfig): (() => string) | undefined {
  const { webhook } = parseConfig(config);
  if (!webhook) return undefined;
  const read = (): string => {
    const url = secretOf('the webhook', webhook, 'url')?.trim() ?? '';
    if (/^https?:\/\//i.test(url) && URL.canParse(url)) return url;
    throw new DecantError('NotAllowed', 'The webhook needs a url, urlEnv or urlFile that gives an http or https URL.');
  };
  read();
  return read;
}
