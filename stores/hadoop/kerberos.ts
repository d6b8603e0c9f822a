import { execFileSync } from 'node:child_process';
import { promisify } from 'node:util';
import { isMainThread } from 'node:worker_threads';
import { DecantError, messageOf } from '../../job/errors';

const KINIT = 'Run kinit, or name a keytab in KRB5_CLIENT_KTNAME';

/** A thread is given work only once a run is under way. */
let hadTicket = !isMainThread;

/** Reads the ticket cache afresh, and gives the first message for the service in base64. `action` completes "Cannot ...". */
export async function startKerberos(
  service: string,
  host: string,
  action: string,
): Promise<{ context: GssContext; token: string }> {
  const context = createContext(`${service}@${host}`, action);
  try {
    const token = (await context.step(Buffer.alloc(0))).toString('base64');
    hadTicket = true;
    return { context, token };
  } catch (error) {
    throw loginError(action, `${service}/${host}`, messageOf(error));
  }
}

function createContext(service: string, action: string): GssContext {
  try {
    return new GssContext(service);
  } catch (error) {
    throw new DecantError(
      'NotAllowed',
      `Cannot ${action}: the server asks for Kerberos, and its library does not load ` +
        `(${messageOf(error).split('\n')[0]}). Install libgssapi-krb5-2 on Debian, or krb5-libs on Red Hat.`,
    );
  }
}

function loginError(action: string, principal: string, words: string): DecantError {
  const start = `Cannot ${action}: Kerberos gave no ticket for ${principal} (${words}).`;
  if (/not found in Kerberos database/.test(words)) {
    return new DecantError('AccessDenied', `${start} Use the host name that the server's principal has.`);
  }
  if (/KDC for/.test(words)) return new DecantError('Unavailable', `${start} Check the KDC, and krb5.conf.`);
  // A ticket that lapses in mid-run may be about to be renewed.
  return new DecantError(hadTicket ? 'Unavailable' : 'AccessDenied', `${start} ${KINIT}.`);
}

/** Such as `etl@EXAMPLE.COM`: the owner of the ticket cache or, before there is one, of the client keytab. */
export function ownPrincipal(): string | undefined {
  return /principal: (\S+)/i.exec(klist())?.[1] ?? /^\s*\d+ (\S+@\S+)$/m.exec(klist('-k', '-i'))?.[1];
}

function klist(...flags: string[]): string {
  try {
    return execFileSync('klist', flags, { encoding: 'utf8', stdio: 'pipe', env: { ...process.env, LC_ALL: 'C' } });
  } catch {
    return '';
  }
}

// Calls the system's GSS-API library (RFC 2744). The npm package `kerberos` cannot sign or encrypt a message.

type Koffi = typeof import('koffi');
type Library = ReturnType<typeof loadLibrary>;
/** Where the library puts a pointer to something of its own. */
type Handle = [unknown];

interface Bytes {
  length: number;
  value: unknown;
}

const CONTINUE_NEEDED = 1;
const MUTUAL = 2;
const SEQUENCE = 8;
const CONFIDENTIALITY = 16;
const INTEGRITY = 32;
const FLAGS = MUTUAL | SEQUENCE | CONFIDENTIALITY | INTEGRITY;
const GENERAL_STATUS = 1;
const MECHANISM_STATUS = 2;

/** Hadoop takes this mechanism in place of SPNEGO, which hides why a ticket cannot be used. */
const KERBEROS = bytesOf(Buffer.from('2a864886f712010202', 'hex'));
const HOST_BASED_NAME = bytesOf(Buffer.from('2a864886f71201020104', 'hex'));

let loaded: Library | undefined;
const cleanUps = new FinalizationRegistry<() => void>((cleanUp) => cleanUp());

/** One login to one service. It lasts until it is collected. */
export class GssContext {
  isComplete = false;
  readonly #library: Library;
  readonly #name: Handle = [null];
  readonly #context: Handle = [null];

  /** Takes `service@host`. */
  constructor(service: string) {
    loaded ??= loadLibrary();
    const [library, name, context] = [loaded, this.#name, this.#context];
    this.#library = library;
    const minor = [0];
    this.#check(library.importName(minor, bytesOf(Buffer.from(service)), HOST_BASED_NAME, name), minor);
    cleanUps.register(this, () => {
      library.releaseName([0], name);
      library.deleteContext([0], context, null);
    });
  }

  /** Answers the server's message. The first step may wait for the KDC. */
  async step(message: Buffer): Promise<Buffer> {
    const [minor, answer] = [[0], {} as Bytes];
    const request = [null, this.#context, this.#name[0], KERBEROS, FLAGS, 0, null, bytesOf(message)];
    const status = await this.#library.initContext(minor, ...request, null, answer, null, null);
    if (status !== CONTINUE_NEEDED) this.#check(status, minor);
    this.isComplete = status !== CONTINUE_NEEDED;
    return this.#take(answer);
  }

  /** Signs the message, and perhaps encrypts it. */
  wrap(message: Buffer, encrypts: boolean): Buffer {
    const [minor, wrapped] = [[0], {} as Bytes];
    const status = this.#library.wrap(minor, this.#context[0], Number(encrypts), 0, bytesOf(message), null, wrapped);
    this.#check(status, minor);
    return this.#take(wrapped);
  }

  /** Fails for a message that was changed or repeated, or that comes out of turn. */
  unwrap(wrapped: Buffer): Buffer {
    const [minor, message] = [[0], {} as Bytes];
    this.#check(this.#library.unwrap(minor, this.#context[0], bytesOf(wrapped), message, null, null), minor);
    return this.#take(message);
  }

  #check(status: number, [minor]: number[]): void {
    if (status === 0) return;
    const words = {} as Bytes;
    this.#library.displayStatus([0], minor || status, minor ? MECHANISM_STATUS : GENERAL_STATUS, null, [0], words);
    throw new Error(this.#take(words).toString());
  }

  #take(bytes: Bytes): Buffer {
    const copy = Buffer.from(bytes.length > 0 ? this.#library.read(bytes) : []);
    this.#library.releaseBuffer([0], bytes);
    return copy;
  }
}

function bytesOf(value: Buffer): Bytes {
  return { length: value.length, value };
}

function loadLibrary() {
  const koffi: Koffi = require('koffi');
  const isMac = process.platform === 'darwin';
  try {
    // The default of 128 kB is little for a library that looks names up in DNS.
    koffi.config({ ...koffi.config(), async_stack_size: 2 ** 20 });
  } catch {
    // The host application has used koffi already, which fixes its settings.
  }
  const gss = koffi.load(isMac ? 'libgssapi_krb5.dylib' : 'libgssapi_krb5.so.2');
  const struct = isMac && process.arch === 'x64' ? koffi.pack : koffi.struct;
  const bytes = koffi.pointer(struct({ length: 'size_t', value: 'void *' }));
  const oid = koffi.pointer(struct({ length: 'uint32', value: 'void *' }));
  const [any, int, output, handle] = ['void *', 'uint32', koffi.out(bytes), koffi.inout('void **')];
  const counter = koffi.inout('uint32 *');
  // Each takes a place for the mechanism's status first, and returns the general one.
  const declare = (name: string, ...types: unknown[]) => gss.func(`gss_${name}`, int, [counter, ...types] as string[]);
  const initContext = declare('init_sec_context', any, handle, any, oid, int, int, any, bytes, any, output, any, any);
  return {
    importName: declare('import_name', bytes, oid, handle),
    initContext: promisify(initContext.async) as (...values: unknown[]) => Promise<number>,
    wrap: declare('wrap', any, int, int, bytes, any, output),
    unwrap: declare('unwrap', any, bytes, output, any, any),
    displayStatus: declare('display_status', int, int, any, counter, output),
    releaseBuffer: declare('release_buffer', bytes),
    releaseName: declare('release_name', handle),
    deleteContext: declare('delete_sec_context', handle, any),
    read: ({ value, length }: Bytes): Uint8Array => koffi.decode(value, 'uint8', length),
  };
}
