import { expect, test } from 'vitest';
import { localUser } from '../../../stores/hadoop/hdfs-user';

const RULES = String.raw`
  RULE:[2:$1@$0]([nd]n@CORP\.COM)s/.*/hdfs/
  RULE:[2:$1/$2](.*/admin)s/\W/_/g
  RULE:[1:$1@$0](.*@\QAD.CORP.COM\E$)s/@\QAD.CORP.COM\E$///L
  RULE:[1:$1](svc-.*)s/svc-(.*)/$1/
  DEFAULT`;

test.each([
  ['nn/host@CORP.COM', 'hdfs'],
  ['inn/host@CORP.COM', 'inn'],
  ['a.b/admin@CORP.COM', 'a_b_admin'],
  ['Etl@AD.CORP.COM', 'etl'],
  ['Etl@ADxCORP.COM', 'Etl'],
  ['svc-load@CORP.COM', 'load'],
])('%s is the user %s', (principal, user) => expect(localUser(principal, RULES)).toBe(user));

test.each(['RULE:[2:$1]', 'RULE:[1:$1](a++)', 'DEFAULT RULE:[1:$1_$0]'])('the rules %s give no guess', (rules) => {
  expect(() => localUser('etl@CORP.COM', rules)).toThrow('Give an absolute path');
});
