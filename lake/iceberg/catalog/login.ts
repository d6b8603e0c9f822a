// Where an Iceberg REST catalog is, and how to prove who asks.
import { DecantError } from '../../../job/errors';
import type { HadoopConfig } from '../../../stores/hadoop/config';
import type { Credentials, Service } from '../../access';

export interface IcebergLogin extends Credentials {
  /** What comes before `/v1`, with no final slash. */
  url: string;
  warehouse?: string;
  /** Holds the tables' journals, which otherwise stand beside the tables. */
  journalDir?: string;
  token?: string;
  /** For OAuth: `id:secret`, or a secret alone. */
  credential?: string;
  oauthUrl?: string;
  oauthScope?: string;
  /** The AWS service for which requests are signed. */
  signingName?: string;
  signingRegion?: string;
  /** May hold AWS keys. */
  hadoop?: HadoopConfig;
}

export const ICEBERG: Service<IcebergLogin> = { section: 'iceberg', name: 'Iceberg', parseUrl, loginOf };

const AWS_HOST = /^(glue|s3tables)(?:-fips)?\.([a-z\d-]+)\.(?:amazonaws\.com(?:\.cn)?|api\.aws)$/;

/** No message quotes the URL, which may hold a secret. */
function parseUrl(text: string, field: string): IcebergLogin {
  const url = URL.parse(text);
  if (text.includes('@')) throw invalid(field, 'must not hold a user or password. Give a token or an OAuth credential');
  if (!url || !/^https?:$/.test(url.protocol) || /[?#]/.test(text)) {
    throw invalid(field, 'must look like https://host:8181/path, with no ? or #');
  }
  return { url: url.origin + url.pathname.replace(/\/+$/, '') };
}

function loginOf(section: IcebergLogin, hadoop: HadoopConfig): IcebergLogin {
  const { token, credential, oauthUrl } = section;
  const { url } = parseUrl(section.url, 'iceberg.url');
  if (oauthUrl !== undefined) parseUrl(oauthUrl, 'iceberg.oauthUrl');
  checkToken(token);
  if ([token, credential, section.signingName].filter((way) => way !== undefined).length > 1) {
    throw new DecantError('NotAllowed', 'Give Iceberg only one of a token, an OAuth credential and a signing name.');
  }
  const [, name, region] = ((token ?? credential) === undefined && AWS_HOST.exec(new URL(url).hostname)) || [];
  const { signingName = name, signingRegion = region } = section;
  return { ...section, url, signingName, signingRegion, hadoop };
}

export function checkToken(token: string | undefined): void {
  if (token === undefined || isToken(token)) return;
  throw new DecantError('NotAllowed', "Iceberg's token must be one word of ASCII, without Bearer before it.");
}

/** Anything else would fail as a header, in an error that quotes it. */
export function isToken(text: unknown): text is string {
  return typeof text === 'string' && /^[\x21-\x7e]+$/.test(text);
}

function invalid(field: string, problem: string): DecantError {
  return new DecantError('InvalidJob', `\`${field}\` ${problem}.`, field);
}
