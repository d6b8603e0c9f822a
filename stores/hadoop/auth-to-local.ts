import { DecantError } from '../../job/errors';

/** `DEFAULT`, or `RULE:[parts:format](filter)s/from/to/g/L` with everything after the brackets optional. */
const RULE = /DEFAULT|RULE:\[(\d*):([^\]]*)\](?:\(([^)]*)\))?(?:s\/([^/]*)\/([^/]*)\/(g)?)?\/?(L)?/g;

/** The user that a Kerberos principal is to Hadoop, by the rules in `hadoop.security.auth_to_local`. */
export function localUser(principal: string, rules = 'DEFAULT'): string {
  const [name = '', realm = ''] = principal.split('@');
  const parts = name.split('/');
  let byDefault: string | undefined;
  for (const [rule, count, format = '', filter, from, to = '', everywhere, lowerCase] of rules.matchAll(RULE)) {
    if (rule === 'DEFAULT') byDefault = parts[0];
    if (Number(count) !== parts.length) continue;
    const formatted = format.replace(/\$(\d+)/g, (_, index) => [realm, ...parts][index] ?? '');
    if (filter !== undefined && !javaPattern(`^(?:${filter})$`).test(formatted)) continue;
    const replaced = from === undefined ? formatted : formatted.replace(javaPattern(from, everywhere), to);
    const user = lowerCase ? replaced.toLowerCase() : replaced;
    // DEFAULT holds only for the cluster's own realm, which its configuration does not name.
    if (byDefault && byDefault !== user) throw unusable(`makes ${principal} either ${byDefault} or ${user}`);
    return user;
  }
  if (byDefault) return byDefault;
  throw unusable(`has no rule for ${principal}`);
}

function javaPattern(pattern: string, flags?: string): RegExp {
  const source = pattern.replace(/\\Q(.*?)\\E/g, (_, quoted: string) => quoted.replace(/\W/g, '\\$&'));
  try {
    return new RegExp(source, flags);
  } catch {
    throw unusable(`has a pattern that Decant cannot read, ${pattern}`);
  }
}

function unusable(fault: string): DecantError {
  return new DecantError(
    'NotAllowed',
    `Your HDFS home is unknown, since hadoop.security.auth_to_local ${fault}. Give an absolute path.`,
  );
}
