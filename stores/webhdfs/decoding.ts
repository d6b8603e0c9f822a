// Some servers decode a part of a URL twice, and would then act on another name than the one that was meant:
// - Hadoop 3.1.1 and its neighbours, the path of a GET and any path on a DataNode.
// - Every NameNode, the query, once a gateway has added a parameter with a capital letter, such as Knox's `doAs`.
// No reply names its server's version, so the server is asked a question whose refusal shows what it read.
import type { Call } from './client';
import { RemoteError } from './errors';

const CHANGED_BY_DECODING = /[%+{}]/g;
const [ASKED, MISREAD] = ['decant-%41', 'decant-A'];
const QUESTIONS = { path: { path: `/${ASKED}` }, query: { path: '/', params: { offset: ASKED } } };

type Part = keyof typeof QUESTIONS;

/** Escapes names once more for a server that needs it. Only a name that would be misread costs a question. */
export class Decoding {
  private readonly isTwice: Partial<Record<Part, boolean>> = {};

  constructor(private readonly ask: (origin: string, call: Call) => Promise<unknown>) {}

  async forNameNode(origin: string, call: Call): Promise<Call> {
    const spell = async (part: Part, text: string): Promise<string> => {
      const escaped = text.replace(CHANGED_BY_DECODING, encodeURIComponent);
      return escaped !== text && (await this.learn(part, origin, call)) ? escaped : text;
    };
    const path = await spell('path', call.path);
    const destination = call.params?.destination && (await spell('query', String(call.params.destination)));
    return { ...call, path: call.method === 'GET' ? path : call.path, params: { ...call.params, destination } };
  }

  /** For the path in a redirect. A NameNode leaves `+` there as it is, and older DataNodes read that as a space. */
  forDataNode(pathname: string): string {
    const once = pathname.replaceAll('+', '%2B');
    return this.isTwice.path ? once.replace(/%(25|2B)/gi, '%25$1') : once;
  }

  private async learn(part: Part, origin: string, { action, signal }: Call): Promise<boolean> {
    this.isTwice[part] ??= await this.ask(origin, {
      method: 'GET',
      op: 'GETFILESTATUS',
      action,
      signal,
      ...QUESTIONS[part],
    }).then(
      // HttpFS ignores the parameter, and reads both parts right.
      () => false,
      (error: unknown) => {
        const read = error instanceof RemoteError && [ASKED, MISREAD].find((name) => error.message.includes(name));
        if (!read) throw error;
        return read === MISREAD;
      },
    );
    return this.isTwice[part];
  }
}
