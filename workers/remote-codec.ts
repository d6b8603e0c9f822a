/** The client's side of the HTTP protocol of Temporal's codec servers. */
import { setTimeout as sleep } from 'node:timers/promises';
import { defaultPayloadConverter, type Payload, type PayloadCodec } from '@temporalio/common';
import { DecantError, messageOf } from '../job/errors';

const TIMEOUT_MS = 10_000;
const RETRY_WAITS_MS = [250, 1000, 4000];
const RUN_GOES_ON = 'A run that has started may have published, so see `decant status` before you repeat it.';

interface JsonPayload {
  metadata?: Record<string, string>;
  data?: string;
}

export function payloadToJson({ metadata, data }: Payload): JsonPayload {
  const base64 = (bytes: Uint8Array): string => Buffer.from(bytes).toString('base64');
  const entries = Object.entries(metadata ?? {}).map(([name, value]) => [name, base64(value)]);
  return { metadata: Object.fromEntries(entries), data: data ? base64(data) : '' };
}

export function payloadFromJson({ metadata = {}, data = '' }: JsonPayload): Payload {
  const entries = Object.entries(metadata).map(([name, value]) => [name, Buffer.from(value, 'base64')]);
  return { metadata: Object.fromEntries(entries), data: Buffer.from(data, 'base64') };
}

export function remoteCodec(endpoint: string, auth: string | undefined, namespace = 'default'): PayloadCodec {
  const base = endpoint.replaceAll('{namespace}', encodeURIComponent(namespace)).replace(/\/+$/, '');
  const headers = {
    'Content-Type': 'application/json',
    'X-Namespace': namespace,
    ...(auth && { Authorization: auth }),
  };
  // Neither is quoted in an error, since both may hold a secret.
  if (!/^https?:\/\/[^@/]+(\/|$)/i.test(base) || !URL.canParse(base) || /[^ -~]/.test(auth ?? '')) {
    throw new Error('the codec needs an http or https endpoint with no user in it, and an auth of one line.');
  }

  async function call(action: string, payloads: Payload[], waits = RETRY_WAITS_MS): Promise<Payload[]> {
    if (payloads.length === 0) return payloads;
    const body = JSON.stringify({ payloads: payloads.map(payloadToJson) });
    let isRefused = false;
    try {
      const signal = AbortSignal.timeout(TIMEOUT_MS);
      const response = await fetch(`${base}/${action}`, { method: 'POST', headers, body, signal });
      const text = await response.text();
      isRefused = response.status < 500 && response.status !== 429;
      if (!response.ok) throw new Error(`HTTP ${response.status}`);
      const answer = (JSON.parse(text) as { payloads?: JsonPayload[] }).payloads;
      if (answer?.length !== payloads.length) throw new Error('it gave another number of payloads');
      return answer.map(payloadFromJson);
    } catch (error) {
      const [wait, ...later] = waits;
      if (wait && !isRefused) return sleep(wait).then(() => call(action, payloads, later));
      throw new DecantError(
        // A step that cannot decode is tried again, whatever the reason.
        isRefused && action === 'encode' ? 'Refused' : 'Unavailable',
        `The codec server at ${new URL(base).host} did not ${action} (${messageOf((error as Error).cause ?? error)}). ` +
          `Check TEMPORAL_CODEC_ENDPOINT and TEMPORAL_CODEC_AUTH, or the codec in Temporal's profile. ${RUN_GOES_ON}`,
      );
    }
  }

  return { encode: (payloads) => call('encode', payloads), decode: (payloads) => call('decode', payloads) };
}

/** For a client with no codec: says what to do about a worker that has one. */
export const missingCodec: PayloadCodec = {
  encode: async (payloads) => payloads,
  async decode(payloads) {
    const encodings = payloads.map(({ metadata }) => Buffer.from(metadata?.encoding ?? []).toString());
    const unknown = encodings.find((encoding) => !defaultPayloadConverter.converterByEncoding.has(encoding));
    if (unknown === undefined) return payloads;
    const advice = `Set TEMPORAL_CODEC_ENDPOINT to the codec that its workers use. ${RUN_GOES_ON}`;
    throw new DecantError('Refused', `Temporal's data has the encoding ${unknown}. ${advice}`);
  },
};
