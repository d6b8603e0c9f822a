import type { Driver } from '../database';
import { abortUntilCommit } from '../shared/user-statement';
import { Getter, readValues } from './bridge/wire';
import { refuseUnknown, toReadColumn } from './columns';
import type { JdbcDialect } from './dialect';
import { JdbcError } from './errors';
import type { JdbcLogin } from './login';
import { withJdbcSession } from './session';
import { adoptZone } from './zone-rules';

/** As in Sqoop, the SQL may be several statements if the driver takes them, and the count is that of the first. */
export function statementRunner(dialect: JdbcDialect): Driver<JdbcLogin>['runStatement'] {
  return (login, sql, given, receive, onSend) => {
    const { signal, commit } = abortUntilCommit(given);
    return withJdbcSession(dialect, login, {}, signal, async (session) => {
      await adoptZone(session);
      if (session.hasTransactions) await session.begin();
      onSend?.();
      const first = await session.execute(sql);
      for (let { fields } = first; fields.length > 0; { fields } = await session.nextResult()) {
        const reads = fields.map((field) => toReadColumn(dialect, field));
        refuseUnknown(reads, 'Convert it to text in the statement, or leave it out.');
        await receive({ headings: fields.map(({ name, displaySize }) => ({ name, width: Math.max(0, displaySize) })) });
        const frames: (string | null)[][] = [];
        const getters = fields.map(() => Getter.String);
        const reply = session.fetch(getters, (...frame) => frames.push(readValues(...frame) as (string | null)[]));
        for (let hasMore = true; hasMore; ) {
          hasMore = await reply.read(() => frames.length > 0);
          for (const cells of frames.splice(0)) {
            for (let at = 0; at < cells.length; at += fields.length)
              await receive({ cells: cells.slice(at, at + fields.length) });
          }
        }
      }
      const isRefusal = (error: unknown): boolean =>
        error instanceof JdbcError && (!error.retryable || error.thrown.state.startsWith('40'));
      if (session.hasTransactions) await commit(() => session.commit(), isRefusal);
      return Math.max(0, first.changedFirst);
    });
  };
}
