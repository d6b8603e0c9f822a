import { DecantError, type ErrorCode } from '../../../job/errors';

const CODES: [RegExp, ErrorCode][] = [
  [/Table not found|Invalid table|(?:Database|Table) .*does not exist|Partition not found|NoSuchObject/i, 'NotFound'],
  [/Permission denied|AccessControlException|Authorization failed/i, 'AccessDenied'],
  [/ParseException/, 'BadSql'],
  [
    /TTransportException|Connection refused|SafeModeException|Invalid SessionHandle|acquiring locks|write conflict|background threadpool/i,
    'Unavailable',
  ],
];

/** A statement that Hive turned down, in its own words less its Java classes and stack. */
export function hiveRefusal(reply = 'no reason was given'): DecantError {
  const code = CODES.find(([pattern]) => pattern.test(reply))?.[1] ?? 'Refused';
  const reason = reply
    .replace(/\n\s*at .*/s, '')
    .replace(/^Error while \w+ statement: (?:FAILED: )?/, '')
    .replace(/; Query ID: \S+/, '')
    .replace(/\b(?:org|java)\.[a-z\d.]+\.(?=[A-Z])/g, '');
  return new DecantError(code, `Hive says: ${reason.trim()}`);
}

export class HiveTimeout extends DecantError {
  constructor() {
    super('Refused', 'Hive stopped a statement that took too long. Check hive.query.timeout.seconds.');
  }
}
