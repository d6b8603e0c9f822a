// Sends a request as the login: with its token, with one that OAuth gives for its credential, or signed for AWS.

import { DecantError } from '../../../job/errors';
import { findAwsIdentity } from '../../../stores/open-store';
import { renewSecret } from '../../../stores/secret-files';
import { exchange, type Reply, type Request, refusal, withRetries } from './exchange';
import { checkToken, type IcebergLogin, isToken } from './login';
import { sign } from './sigv4';

/** The share of a token's life after which the next is fetched. */
const USABLE_LIFE = 0.8;

/** Tokens are shared once they have arrived, and not before, so that one step's cancel cannot fail another. */
const tokens = new WeakMap<IcebergLogin, { token: string; usableUntil: number }>();

export function catalogName({ url }: IcebergLogin): string {
  return `The Iceberg catalog at ${url}`;
}

/** Throws `AccessDenied` if the catalog does not accept the login. */
export async function sendAs(login: IcebergLogin, request: Request, signal: AbortSignal): Promise<Reply> {
  let reply = await sendOnce(login, request, signal);
  // The catalog has not acted on a request whose token it refused, so even a commit may go again.
  if (isUnknownCaller(reply) && login.credential !== undefined) {
    tokens.delete(login);
    reply = await sendOnce(login, request, signal);
  }
  if (!isUnknownCaller(reply)) return reply;
  throw refusal(catalogName(login), reply, `Check ${describeProof(login)}.`, 'AccessDenied');
}

export function describeProof({ token, credential, signingName }: IcebergLogin): string {
  if (signingName) return `the AWS credentials and region, and their rights in ${signingName}`;
  if (credential !== undefined) return "the OAuth client's scope and rights";
  if (token !== undefined) return 'that the token is right, has not expired and has the rights';
  return "whether it needs a token or an OAuth credential: DECANT_ICEBERG_TOKEN or DECANT_ICEBERG_CREDENTIAL, or in a worker's configuration token or credential";
}

function isUnknownCaller({ status }: Reply): boolean {
  return status === 401 || status === 419;
}

async function sendOnce(login: IcebergLogin, request: Request, signal: AbortSignal): Promise<Reply> {
  const send = (proof: Record<string, string>, secret = ''): Promise<Reply> =>
    exchange(
      { name: catalogName(login), secrets: [secret], signal },
      { ...request, headers: { ...request.headers, ...proof } },
    );
  if (login.signingName) {
    const identity = await findAwsIdentity(login.hadoop ?? {}, login.signingRegion);
    return send(sign(request, login.signingName, identity, new Date()), identity.sessionToken);
  }
  await renewSecret(login);
  checkToken(login.token);
  const token = login.credential === undefined ? login.token : await oauthToken(login, login.credential, signal);
  return send(token ? { authorization: `Bearer ${token}` } : {}, token);
}

async function oauthToken(login: IcebergLogin, credential: string, signal: AbortSignal): Promise<string> {
  const known = tokens.get(login);
  const now = Date.now();
  if (known && now < known.usableUntil) return known.token;

  const { oauthUrl: url = `${login.url}/v1/oauth/tokens`, oauthScope: scope = 'catalog' } = login;
  const colon = credential.indexOf(':');
  const secret = credential.slice(colon + 1);
  const form = new URLSearchParams({ grant_type: 'client_credentials', client_secret: secret });
  if (colon > 0) form.set('client_id', credential.slice(0, colon));
  if (scope) form.set('scope', scope);
  const name = `Iceberg's OAuth server at ${url}`;
  const server = { name, secrets: [secret, String(new URLSearchParams({ '': secret })).slice(1)], signal };
  const headers = { accept: 'application/json', 'content-type': 'application/x-www-form-urlencoded' };
  const reply = await withRetries(signal, () => exchange(server, { method: 'POST', url, headers, body: String(form) }));

  const { access_token: token, expires_in: seconds } = reply.body ?? {};
  if (!reply.ok) {
    const advice = 'Check the credential, which is id:secret, and `iceberg.oauthScope` and `iceberg.oauthUrl`.';
    throw refusal(name, reply, advice, 'AccessDenied');
  }
  if (!isToken(token)) throw new DecantError('Refused', `${name} gave no token. Check \`iceberg.oauthUrl\`.`);
  tokens.set(login, { token, usableUntil: now + (Number(seconds) || Infinity) * 1000 * USABLE_LIFE });
  return token;
}
