/**
 * Encrypts and authenticates payloads with AES-256-GCM, for a server that anybody may read from and write to.
 *
 * Each payload names its owner, which is a workflow or one of its activities. So it is worthless if copied to another.
 */
import { createCipheriv, createDecipheriv, createHash, createHmac, randomBytes } from 'node:crypto';
import {
  defaultPayloadConverter,
  type Payload,
  type PayloadCodec,
  type SerializationContext,
} from '@temporalio/common';
import { payloadFromJson, payloadToJson } from '../remote-codec';

export const KEY_BYTES = 32;
const NONCE_BYTES = 12;
const TAG_BYTES = 16;
const CIPHER = 'aes-256-gcm';
const ENCODING = Buffer.from('binary/encrypted');

/** Temporal's SDK gives no context for a Schedule's memo, and its CLI and Web UI give none at all. */
export const NO_OWNER = '';

export function ownerOf(kind: 'workflow' | 'activity' | 'schedule', ...ids: (string | undefined)[]): string {
  return JSON.stringify([kind, ...ids]);
}

export function isEncrypted({ metadata }: Payload): boolean {
  return ENCODING.equals(Buffer.from(metadata?.encoding ?? []));
}

/** The workflow id in the action of the Schedule that would give a run this id, or else the id itself. */
function withoutScheduledTime(workflowId: string): string {
  return workflowId.replace(/-\d{4}-\d\d-\d\dT[\d:.]+Z$/, '');
}

export function digestOf(payload: Payload, owner: string): string {
  const { metadata = {}, data } = payloadToJson(payload);
  return createHash('sha256')
    .update(JSON.stringify([owner, Object.entries(metadata).sort(), data]))
    .digest('hex');
}

export class EncryptingCodec implements PayloadCodec {
  readonly #key: Buffer;
  readonly #unencrypted: Set<string>;

  /** @param unencrypted The digests of the payloads and commands that were stored before there was a key. */
  constructor(key: Buffer, unencrypted: string[]) {
    this.#key = key;
    this.#unencrypted = new Set(unencrypted);
  }

  /** What a workflow's id shows for a command's digest, with which anybody could test a guess at the job. */
  disguise(digest: string): string {
    if (this.#unencrypted.has(digest)) return digest;
    return createHmac('sha256', this.#key).update(digest).digest('hex').slice(0, digest.length);
  }

  async encode(payloads: Payload[], context?: SerializationContext): Promise<Payload[]> {
    const owner = Buffer.from(context ? ownerIn(context) : NO_OWNER);
    return payloads.map(({ metadata, data }) => {
      const nonce = randomBytes(NONCE_BYTES);
      const cipher = createCipheriv(CIPHER, this.#key, nonce).setAAD(owner);
      const head = cipher.update(`${JSON.stringify(payloadToJson({ metadata }))}\n`);
      const parts = [nonce, head, cipher.update(Buffer.from(data ?? [])), cipher.final(), cipher.getAuthTag()];
      return { metadata: { encoding: ENCODING, owner }, data: Buffer.concat(parts) };
    });
  }

  /**
   * A foreign payload that is sent to a workflow reads as undefined. An error would stop that workflow for good, and
   * one signal from a client without the key would be enough. No workflow may go on from a foreign activity result.
   */
  async decode(payloads: Payload[], context?: SerializationContext): Promise<Payload[]> {
    return payloads.map((payload) => {
      const opened = this.open(payload, context);
      if (opened || context?.type !== 'activity') return opened ?? defaultPayloadConverter.toPayload(undefined);
      throw new Error(`${context.workflowId} has data that was not made with your key. Terminate it and run it again.`);
    });
  }

  /** Undefined unless the payload was made with the key, and for this context. */
  open(payload: Payload, context?: SerializationContext): Payload | undefined {
    if (!isEncrypted(payload)) {
      const isKnown = ownersBeforeKey(context).some((owner) => this.#unencrypted.has(digestOf(payload, owner)));
      return isKnown ? payload : undefined;
    }
    const owner = Buffer.from(payload.metadata?.owner ?? []);
    if (context && !acceptedOwners(context).includes(owner.toString())) return undefined;
    try {
      const data = Buffer.from(payload.data ?? []);
      const decipher = createDecipheriv(CIPHER, this.#key, data.subarray(0, NONCE_BYTES), { authTagLength: TAG_BYTES });
      decipher.setAAD(owner).setAuthTag(data.subarray(-TAG_BYTES));
      const plain = Buffer.concat([decipher.update(data.subarray(NONCE_BYTES, -TAG_BYTES)), decipher.final()]);
      const headEnd = plain.indexOf('\n');
      return { ...payloadFromJson(JSON.parse(plain.toString('utf8', 0, headEnd))), data: plain.subarray(headEnd + 1) };
    } catch {
      return undefined;
    }
  }
}

function ownerIn(context: SerializationContext): string {
  return ownerOf(context.type, context.workflowId, ...(context.type === 'activity' ? [context.activityId] : []));
}

function acceptedOwners(context: SerializationContext): string[] {
  if (context.type === 'activity') return [ownerIn(context)];
  return [ownerIn(context), NO_OWNER, ownerOf('workflow', withoutScheduledTime(context.workflowId))];
}

function ownersBeforeKey(context?: SerializationContext): string[] {
  if (!context) return [NO_OWNER];
  const { type, workflowId = '' } = context;
  const schedule = type === 'workflow' ? [ownerOf('schedule', withoutScheduledTime(workflowId))] : [];
  return [ownerOf(type, workflowId), ...schedule];
}
