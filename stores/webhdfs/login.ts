import type { IncomingMessage, OutgoingHttpHeaders } from 'node:http';
import { startKerberos } from '../hadoop/kerberos';

/** Says who is asking: by name alone, by a password to Knox, or by Kerberos to the servers that have demanded it. */
export class HdfsLogin {
  /** Those servers' origins, each with the cookie that it gave in return for a ticket. */
  private readonly kerberized = new Map<string, string | undefined>();

  constructor(
    readonly user: string,
    private readonly authorization?: string,
  ) {}

  /** Good for one request, since a server takes no token twice. */
  async headersFor(origin: string, action: string): Promise<OutgoingHttpHeaders> {
    if (this.authorization) return { authorization: this.authorization };
    if (!this.kerberized.has(origin)) return {};
    const cookie = this.kerberized.get(origin);
    if (cookie) return { cookie };
    const { token } = await startKerberos('HTTP', new URL(origin).hostname, action);
    return { authorization: `Negotiate ${token}` };
  }

  /** Learns from a reply. True if that demands a ticket, so that the request has had no effect. */
  isChallenge(origin: string, { statusCode, headers }: IncomingMessage): boolean {
    if (statusCode === 401 && /\bNegotiate\b/i.test(headers['www-authenticate'] ?? '')) {
      this.kerberized.set(origin, undefined);
      return true;
    }
    const cookie = headers['set-cookie']?.map((each) => /^hadoop\.auth=[^;]+/.exec(each)?.[0]).find(Boolean);
    if (cookie && this.kerberized.has(origin)) this.kerberized.set(origin, cookie);
    return false;
  }
}
