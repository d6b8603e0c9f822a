import { Client, Connection, type ConnectionLike } from '@temporalio/client';
import type { PayloadCodec } from '@temporalio/common';
import { type ClientConnectConfig, fromTomlProfile, toClientOptions } from '@temporalio/envconfig';
// The package's index reads the settings of a codec, and then leaves them out.
import { tomlLoadClientConfigProfile } from '@temporalio/envconfig/lib/envconfig-toml';
import { DecantError, messageOf } from '../../job/errors';
import { EncryptingCodec } from '../local-server/encrypting-codec';
import { RunGuard } from '../local-server/guard';
import { isLocalServerAt, keepLocalServerAt, type LocalServer, startLocalServer } from '../local-server/server';
import { readCodec } from '../local-server/state-files';
import { upgradeDatabase } from '../local-server/upgrade';
import { missingCodec, remoteCodec } from '../remote-codec';

export interface TemporalTarget extends ClientConnectConfig {
  codec?: PayloadCodec;
  /** Known only for the local server. */
  uiUrl?: string;
  local?: OpenLocalServer;
}

export interface OpenLocalServer extends LocalServer {
  codec: EncryptingCodec;
  guard: RunGuard;
  /** Resolves if the server dies and cannot be started again at this address. */
  lost: Promise<Error>;
}

/** The server that Temporal's own variables and profiles name, or else this user's local one. */
export async function findTemporal(): Promise<TemporalTarget> {
  const configured = readSettings();
  const { address, apiKey } = configured.connectionOptions;
  // The local server needs its key however it was found.
  if (apiKey || (address && !isLocalServerAt(address))) return configured;
  const local = await openLocalServer();
  const namespace = (address ? configured.namespace : process.env.TEMPORAL_NAMESPACE) || undefined;
  return { connectionOptions: { address: local.address }, namespace, codec: local.codec, uiUrl: local.uiUrl, local };
}

export async function openLocalServer(): Promise<OpenLocalServer> {
  const server = await startLocalServer();
  const lost = keepLocalServerAt(server.address);
  await upgradeDatabase(server.address, server.dataDir);
  const codec = readCodec(server.dataDir);
  return { ...server, codec, guard: new RunGuard(server.dataDir, codec), lost };
}

function readSettings(): TemporalTarget {
  try {
    const profile = tomlLoadClientConfigProfile({});
    if (!profile.address && !profile.api_key) return { connectionOptions: {} };
    const { endpoint, auth } = profile.codec ?? {};
    const codec = endpoint ? remoteCodec(endpoint, auth, profile.namespace || undefined) : undefined;
    return { ...toClientOptions(fromTomlProfile(profile)), codec };
  } catch (error) {
    throw new DecantError('InvalidJob', `Temporal's client configuration cannot be used: ${messageOf(error)}`);
  }
}

export async function connectClient(target: TemporalTarget): Promise<Client> {
  const connection = await reach(target, Connection.connect({ ...target.connectionOptions, connectTimeout: '5 s' }));
  return clientOn(connection, target);
}

export function clientOn(connection: ConnectionLike, target: TemporalTarget): Client {
  const dataConverter = { payloadCodecs: [target.codec ?? missingCodec] };
  return new Client({ connection, namespace: target.namespace, dataConverter });
}

/** How a workflow's id, which no codec hides, shows a command's digest. */
export function digestInId(client: Client, digest: string): string {
  const [codec] = client.options.loadedDataConverter.payloadCodecs;
  return codec instanceof EncryptingCodec ? codec.disguise(digest) : digest;
}

export function reach<T>({ connectionOptions }: TemporalTarget, connecting: Promise<T>): Promise<T> {
  return connecting.catch((error: unknown) => {
    throw new DecantError(
      'Unavailable',
      `Temporal at ${connectionOptions.address} cannot be reached (${messageOf(error).split('\n')[0]}). ` +
        'Check TEMPORAL_ADDRESS, or unset it to use a local server.',
    );
  });
}
