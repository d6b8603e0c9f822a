// What `decant eval` needs of a database.
import type { Login } from './database';

/** A result is its headings, and then its rows with each value as the database's JDBC driver prints it. */
export type ResultPart = { headings: Heading[] } | { cells: (string | null)[] };

export interface Heading {
  name: string;
  /** The characters that a value of its type may need, which JDBC calls the display size. */
  width: number;
}

/**
 * Runs a user's SQL under the server's own settings, commits, and gives the number of rows that it changed. Reading
 * waits for `receive`. An abort stops the statement on the server and rolls it back, unless the commit has been sent.
 */
export type RunStatement<Own extends Login> = (
  login: Own,
  sql: string,
  signal: AbortSignal,
  receive: (part: ResultPart) => Promise<void>,
) => Promise<number>;
