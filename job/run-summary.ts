// Says in a line what a job copies, for Temporal's Web UI and for a webhook. It names no login and no SQL.

import { isRecord } from './payloads';

/** Temporal allows 400 bytes, of which a codec takes a share. A character may take three. */
const LONGEST_SUMMARY = 100;
const LONGEST_PLACE = 300;

export interface Route {
  source?: string;
  destination?: string;
}

/** `job` is as it was given, so it may be anything. */
export function routeOf(job: unknown): Route {
  const { source, destination } = isRecord(job) ? job : ({} as Record<string, unknown>);
  return { source: placeOf(source), destination: placeOf(destination) };
}

/** The options with which a workflow is started. The Web UI reads them as Markdown. */
export function runMetadata(job: unknown, jobName?: string): { staticSummary?: string; staticDetails?: string } {
  const { source, destination } = routeOf(job);
  const summary = [jobName, [source, destination].filter(Boolean).join(' → ')].filter(Boolean).join(': ');
  const details = Object.entries({ Job: jobName, Source: source, Destination: destination })
    .flatMap(([label, text]) => (text ? [`- ${label}: ${asCode(text)}`] : []))
    .join('\n');
  return summary ? { staticSummary: asCode(shorten(summary, LONGEST_SUMMARY)), staticDetails: details } : {};
}

function placeOf(side: unknown): string | undefined {
  if (!isRecord(side)) return undefined;
  const lake = (['hive', 'iceberg', 'hbase'] as const).find((kind) => isRecord(side[kind]));
  const { database, namespace, schema, table, procedure } = lake ? (side[lake] as typeof side) : side;
  const name = texts(lake && (database ?? namespace), schema, table ?? procedure).join('.');
  const parts = lake
    ? [lake, name]
    : database === undefined
      ? texts(side.dir, side.newer, side.older).map(withoutLogin)
      : [...texts(database).map(withoutLogin), name || (side.query ? '(query)' : '')];
  return shorten(parts.join(' ').trim(), LONGEST_PLACE) || undefined;
}

function texts(...values: unknown[]): string[] {
  return values.filter((value) => typeof value === 'string');
}

/** A valid job holds no password, but this one may not have been checked yet. So only the plain start of a URL is kept. */
function withoutLogin(place: string): string {
  const [, scheme = '', rest = ''] = /^((?:jdbc:)?[\w+:]*:(?:\/\/)?)?(.*)$/s.exec(place) ?? [];
  if (!scheme) return place;
  if (!/^jdbc:/i.test(place)) return scheme + rest.replace(/^[^/]*:.*@/s, '');
  // An @ among the parameters may be in a password, so what follows it is no host.
  return /[?;=].*@/s.test(rest) ? scheme : scheme + (/^[\w.:/,[\]-]*/.exec(rest.replace(/^.*@/s, ''))?.[0] ?? '');
}

function shorten(text: string, length: number): string {
  return text.length > length ? `${text.slice(0, length - 1).toWellFormed()}…` : text;
}

/** Within backticks, a table's name can be neither a link nor HTML. */
function asCode(text: string): string {
  return `\`${text.replaceAll('`', '').replace(/\p{Cc}/gu, ' ')}\``;
}
