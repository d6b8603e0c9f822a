import { Client, Connection } from '@temporalio/client';
import { type ClientConnectConfig, loadClientConfigProfile, loadClientConnectConfig } from '@temporalio/envconfig';
import { DecantError, messageOf } from '../job/errors';
import { keepLocalServerAt, startLocalServer } from './local-server';

export interface TemporalTarget extends ClientConnectConfig {
  /** Known only for the local server. */
  uiUrl?: string;
  /** Resolves if the local server dies and cannot be started again at this address. */
  lost?: Promise<Error>;
}

/** The server that Temporal's own variables and profiles name, or else this user's local one. */
export async function findTemporal(): Promise<TemporalTarget> {
  try {
    const { address, apiKey } = loadClientConfigProfile();
    if (address || apiKey) return loadClientConnectConfig();
  } catch (error) {
    throw new DecantError('InvalidJob', `Temporal's client configuration cannot be used: ${messageOf(error)}`);
  }
  const { address, uiUrl } = await startLocalServer();
  const namespace = process.env.TEMPORAL_NAMESPACE || undefined;
  return { connectionOptions: { address }, namespace, uiUrl, lost: keepLocalServerAt(address) };
}

export async function connectClient(target: TemporalTarget): Promise<Client> {
  const connection = await reach(target, Connection.connect({ ...target.connectionOptions, connectTimeout: '5 s' }));
  return new Client({ connection, namespace: target.namespace });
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
