import { DecantError, type ErrorCode } from '../../job/errors';
import { certificateAdvice, fileInTheWay } from '../store';

/** A refusal by HDFS itself. */
export class RemoteError extends DecantError {
  constructor(
    code: ErrorCode,
    message: string,
    /** The Java class, without its package. */
    readonly exception: string,
  ) {
    super(code, message);
  }
}

/** The server closed the connection while a request was under way. */
export class HangUp extends DecantError {}

export function isRemote(error: unknown, ...exceptions: string[]): boolean {
  return error instanceof RemoteError && exceptions.includes(error.exception);
}

const CODES: Record<string, ErrorCode> = {
  AccessControlException: 'AccessDenied',
  AuthorizationException: 'AccessDenied',
  SecurityException: 'AccessDenied',
  SnapshotAccessControlException: 'AccessDenied',
  FileNotFoundException: 'NotFound',
  LeaseExpiredException: 'NotFound',
  FileAlreadyExistsException: 'DestinationExists',
  AlreadyBeingCreatedException: 'DestinationExists',
  DSQuotaExceededException: 'DiskFull',
  NSQuotaExceededException: 'DiskFull',
  QuotaByStorageTypeExceededException: 'DiskFull',
  DiskOutOfSpaceException: 'DiskFull',
  SafeModeException: 'Unavailable',
  StandbyException: 'Unavailable',
  ObserverRetryOnActiveException: 'Unavailable',
  // Each attempt gets a new delegation token.
  InvalidToken: 'Unavailable',
  RetriableException: 'Unavailable',
  NotReplicatedYetException: 'Unavailable',
  RecoveryInProgressException: 'Unavailable',
  BlockMissingException: 'Unavailable',
  // A DataNode's own connections can fail too.
  ConnectException: 'Unavailable',
  ConnectTimeoutException: 'Unavailable',
  NoRouteToHostException: 'Unavailable',
  SocketException: 'Unavailable',
  SocketTimeoutException: 'Unavailable',
  EOFException: 'Unavailable',
};

/** What a plain IOException means shows only in its words. The first match counts. */
const PLAIN_CODES: [RegExp, ErrorCode][] = [
  // Every DataNode is up, and still none takes the block.
  [/There are [1-9]\d* datanode\(s\) running and (0|no) node\(s\) are excluded|No space left on device/, 'DiskFull'],
  [/datanode\(s\) running|Failed to find datanode|Failed to replace a bad datanode|^All datanodes/, 'Unavailable'],
  [
    /^Unable to (close file|create new block)|in startup mode|still not started|Failed on local exception/,
    'Unavailable',
  ],
];

const ADVICE: Partial<Record<ErrorCode, string>> = {
  AccessDenied: ' Give this user access, or name another in HADOOP_USER_NAME or, with Kerberos, by kinit.',
  DiskFull: ' Free some space or raise the quota, and run again.',
};

/** The error for a reply that is not the expected one. `action` completes "Cannot ...". */
export function replyError(action: string, origin: string, status: number, body: string): DecantError {
  const remote = parseJson<{ RemoteException?: { exception?: string; message?: string } }>(body)?.RemoteException;
  if (!remote?.exception) return foreignReply(action, origin, status);
  const reason = (String(remote.message ?? remote.exception).split(/[\r\n]/)[0] ?? '')
    .replace(/[.\s]+$/, '')
    // A DataNode may quote the request, whose token is as good as a password.
    .replace(/delegation=[\w%-]+/g, 'delegation=...');
  // HDFS reports this as a lack of permission for most operations.
  if (remote.exception === 'ParentNotDirectoryException' || /^\S.* \((.* )?is not a directory\)/.test(reason)) {
    return new RemoteError('Refused', fileInTheWay(action).message, 'ParentNotDirectoryException');
  }
  // Trouble with a token comes wrapped, and looks like a lack of permission.
  const wrapped =
    remote.exception === 'SecurityException' && /StandbyException|RetriableException|InvalidToken/.exec(reason);
  const exception = wrapped ? wrapped[0] : remote.exception;
  const code = CODES[exception] ?? PLAIN_CODES.find(([words]) => words.test(reason))?.[1] ?? 'Refused';
  return new RemoteError(code, `Cannot ${action}: ${reason}.${ADVICE[code] ?? ''}`, exception);
}

/** A reply from a gateway or a wrong port. Its 404 says nothing about the path. */
export function foreignReply(action: string, origin: string, status: number): DecantError {
  const cause = `Cannot ${action}: ${origin} answered HTTP ${status}`;
  if (status === 401 || status === 403) {
    return new DecantError(
      'AccessDenied',
      `${cause}. It does not accept the login. Check HADOOP_USER_NAME, and for Knox DECANT_KNOX_PASSWORD. With Kerberos, run kinit and check the clock.`,
    );
  }
  if (status >= 500 || status === 408 || status === 429) return new DecantError('Unavailable', `${cause}.`);
  return new DecantError(
    'Refused',
    `${cause}, but not as WebHDFS does. Check that this is the NameNode's HTTP port, or that DECANT_KNOX_URL names this gateway and its topology.`,
  );
}

export function linkError(action: string, origin: string, cause: NodeJS.ErrnoException, advice: string): DecantError {
  const { code = '', message } = cause;
  const start = `Cannot ${action}: the connection to ${origin} failed`;
  const distrust = certificateAdvice(cause);
  if (distrust) return new DecantError('Refused', `${start} (${code}). ${distrust}`);
  if (/^(EPROTO$|ERR_SSL_|HPE_INVALID_CONSTANT)/.test(code)) {
    const ports = 'Check the port: webhdfs:// needs HTTP, and swebhdfs:// HTTPS.';
    return new DecantError('Refused', `${start} (${code}). ${ports}`);
  }
  const Failure = code === 'EPIPE' || code === 'ECONNRESET' ? HangUp : DecantError;
  return new Failure('Unavailable', `${start} (${code || message}). ${advice}`);
}

export function parseJson<T>(text: string): T | undefined {
  try {
    return JSON.parse(text) ?? undefined;
  } catch {
    return undefined;
  }
}
