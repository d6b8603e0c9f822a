import { execFileSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { synopsis } from '../cli/flags/flag';
import { PROPERTIES } from '../cli/flags/flag-table';
import { groupsOf, nameFlags, TOOLS, type ToolName } from '../cli/flags/tools';
import { REFUSED_ORAOOP } from '../cli/translate/bridge';
import { JAVA_TYPES } from '../cli/translate/import-line';
import { REFUSED_PARAMETERS } from '../databases/mysql/jdbc-url';
import { REFUSED_POSTGRES_PARAMETERS } from '../databases/postgres/jdbc-url';
import type { RefusedParameters } from '../databases/shared/jdbc-url';

const PAGE = 'docs/flags.md';
/** Whole words that are flags or $CONDITIONS, which Markdown would otherwise restyle. */
const CODE_WORDS = /--[a-z-]*[a-z]|\$CONDITIONS|jdbc:\S*\w|_SUCCESS|\\N/g;

function code(text: string): string {
  return `\`${text}\``;
}

function table(header: string[], rows: string[][]): string {
  return [header, header.map(() => '---'), ...rows].map((cells) => `| ${cells.join(' | ')} |`).join('\n');
}

function toolSection(tool: ToolName): string {
  const groups = groupsOf(tool).map((group) => {
    const { title, flags } = group;
    const first = (Object.keys(TOOLS) as ToolName[]).find((each) => groupsOf(each).includes(group));
    if (first && first !== tool) return `### ${title}\n\nAs for ${code(`${first}`)}.`;
    const rows = Object.entries(flags).map(([name, flag]) => [
      code(synopsis(name, flag)),
      flag.warn ? 'ignored, with a warning' : flag.disposition,
      flag.about.replace(CODE_WORDS, code),
    ]);
    return `### ${title}\n\n${table(['Flag', 'Status', 'Meaning'], rows)}`;
  });
  return [`## ${tool}`, TOOLS[tool].about, `    ${TOOLS[tool].usage}`, ...groups].join('\n\n');
}

function refusedTable(refused: RefusedParameters): string {
  const rows = refused.map(([names, , reason]) => [
    names.split(' ').map(code).join(', '),
    nameFlags(reason, 'import').replace(CODE_WORDS, code),
  ]);
  return table(['Parameter', 'Refused where it'], rows);
}

function page(): string {
  const properties = Object.values(PROPERTIES).map(({ key, about }) => [code(key), about.replace(CODE_WORDS, code)]);
  const oraoop = Object.entries(REFUSED_ORAOOP).map(([name, advice]) => [
    code(`oraoop.${name}`),
    advice.replace(CODE_WORDS, code),
  ]);
  return `# Flags

<!-- Generated. Edit scripts/write-flag-docs.ts or cli/flags/flag-table.ts, then run
     npm run build && node dist/scripts/write-flag-docs.js -->

Decant takes Sqoop 1.4.7's command lines. Each flag is honoured, or has no effect on the data and is ignored, or is
refused by name.

${(Object.keys(TOOLS) as ToolName[]).map(toolSection).join('\n\n')}

## Syntax

| Topic | Rule |
| --- | --- |
| Spellings | One dash or two, with a space or \`=\` before the value: \`-table t\`, \`--table=t\`, \`--m 4\`, \`-m4\`. |
| Repeats | The first value wins, also when it comes from an options file, with a warning if another differs. For \`-D\` the last one does. |
| Quotes | A value loses one pair of double quotes around it. |
| \`--\` | With PostgreSQL, only the flags shown with it above may follow. With MySQL, what follows is for mysqldump: with \`--direct\`, an argument there that could change the data is refused, and an export ignores them all. With a JDBC driver, any word there but its own flags is refused, apart from \`-validate\`, which is ignored as in Sqoop. |
| Names in PostgreSQL | A name is taken whole and in its exact case. With \`--driver\` or the generic manager it is read as in SQL: in lower case unless it has double quotes, and as \`schema.table\` if it has a dot. |
| \`--direct\` with MySQL | As in Sqoop, it has no effect beside \`--columns\`, \`--query\` or \`--driver\`, and it overrides \`--map-column-java\`. |
| \`--direct\` with PostgreSQL | The server's CSV, in both directions. NULL is an empty field, unless the null flags give another marker, on which they must agree. It has no effect beside \`--query\`, \`--driver\`, \`--call\`, an \`--update-key\` that only updates, Parquet or Avro. Unlike Sqoop's, it honours \`--columns\`, \`-m\` and \`--input-null-string\`. |
| \`--direct\` in an export to MySQL | As in Sqoop, it has no effect beside \`--call\`, \`--driver\` or an \`--update-key\` that only updates. \`TIMESTAMP\` values are in the server's zone, unless Decant imported the files in another. Add \`--time-zone +00:00\` for those of Sqoop's own \`--direct\` import. |
| Input delimiters | An \`--input-*-by\` flag that is missing, or is \`\\0\`, takes the value of its output flag. With any of either kind, quotes are ordinary text unless a flag names them. |
| Delimiters | One character; \`\\b\`, \`\\n\`, \`\\r\`, \`\\t\`, \`\\"\`, \`\\'\` or \`\\\\\`; octal as \`\\001\`; hex as \`\\0x01\`. To enclose or escape with \`\\0\` means not to. |
| Null text | Java's escapes apply once. \`\\N\` and \`\\\\N\` both give \`\\N\`. |
| Java types | ${[...JAVA_TYPES.keys()].map(code).join(', ')}. |
| Options files | One argument to a line, trimmed, less one pair of quotes. \`#\` starts a comment line, and a final \`\\\` joins the next line. Files do not nest. |
| Password files | At most 64 KiB. A byte-order mark and one final line break are dropped. |

## Hadoop properties

They come from \`sqoop-site.xml\` in \`SQOOP_CONF_DIR\`, then \`-conf\`, then \`-D\`, which may stand anywhere in the line.

${table(['Property', 'Meaning'], properties)}

\`fs.defaultFS\` and the addresses of HDFS are read too, over those in \`HADOOP_CONF_DIR\`, and so is
[\`fs.s3a.*\`](s3.md#settings). Three other settings are refused:
\`sqoop.bigdecimal.format.string=false\`, \`mapreduce.output.fileoutputformat.compress=true\` without \`--compress\`, and a
custom \`org.apache.sqoop.credentials.loader.class\`. The rest are ignored, \`sqoop.export.*\` among them.

### Oracle

\`oracle.sessionTimeZone\` stands for \`--time-zone\`. As in Sqoop, the \`oraoop.\` properties count only where \`--direct\`
does: for a \`--table\` with two or more mappers, no \`--driver\` and no \`--incremental\`. There
\`oraoop.import.consistent.read=true\` stands for \`--consistent\`, and these are refused. The rest are ignored.

${table(['Property', 'Instead'], oraoop)}

## JDBC URLs

For Oracle, SQL Server and others, see [JDBC databases](jdbc.md).

### MySQL and MariaDB

A URL names one server or [several](mysql.md#several-hosts). A user and password in it, as \`user:password@host\` or as parameters, stay out of the job.

| Parameter | Meaning |
| --- | --- |
| \`tinyInt1isBit\` | \`false\` writes \`TINYINT(1)\` as a number. |
| \`yearIsDateType\` | \`false\` writes a \`YEAR\` that is mapped to \`String\` as \`2024\`, not \`2024-01-01\`. |
| \`zeroDateTimeBehavior\` | \`convertToNull\`, \`round\` or \`exception\`. |
| \`sessionVariables\` | Set on each connection. |
| \`connectionCollation\` | How the text in a query compares. Any of \`utf8mb4\` or \`utf8\`. |
| \`allowCleartextPasswords\` | \`true\` sends [the password itself](mysql.md#logins-and-tls) even with no TLS. |
| \`enabledTLSProtocols\`, \`tlsVersions\` | Whether TLS before 1.2 is accepted. |
| \`connectTimeout\`, \`socketTimeout\` | In milliseconds. |
| \`sslMode\` | \`DISABLED\`, \`PREFERRED\` (the default), \`REQUIRED\`, \`VERIFY_CA\` or \`VERIFY_IDENTITY\`, or MariaDB's names for them. |
| \`useSSL\`, \`requireSSL\` | \`true\` requires TLS. With \`jdbc:mariadb:\` it also checks the certificate and host name, unless \`trustServerCertificate\` or \`disableSslHostnameVerification\` is set. |
| \`verifyServerCertificate\` | \`true\` requires TLS and checks the certificate. |
| \`serverSslCert\`, \`trustCertificateKeyStoreUrl\`, \`trustStore\` | A PEM file of trusted authorities. Naming one turns the check on, unless another parameter turns it off. |
| \`clientCertificateKeyStoreUrl\`, \`keyStore\` | A PEM file with the client's certificate and key. |

A Java key store is refused, with the commands that convert it. The connection is always \`utf8mb4\`. Other parameters,
such as \`characterEncoding\` and [\`serverTimezone\`](mysql.md#time-zones), are ignored, except that these are refused:

${refusedTable(REFUSED_PARAMETERS)}

### PostgreSQL

A URL names one server or several, as in \`jdbc:postgresql://db1,db2:5433/shop\`. Its \`user\` and \`password\` stay out of the job.

| Parameter | Meaning |
| --- | --- |
| \`currentSchema\` | The search path. |
| \`options\` | Settings for each transaction, each as \`-c name=value\`. |
| \`targetServerType\` | Which host is read: \`any\`, \`primary\`, \`secondary\`, \`preferPrimary\` or \`preferSecondary\`. Writes go to the primary. |
| \`connectTimeout\`, \`loginTimeout\`, \`socketTimeout\` | In seconds. |
| \`sslmode\` | \`disable\`, \`allow\`, \`prefer\` (the default), \`require\`, \`verify-ca\` or \`verify-full\`. \`ssl=true\` means the last. |
| \`sslrootcert\` | A PEM file of trusted authorities. |
| \`sslcert\`, \`sslkey\`, \`sslpassword\` | The client's certificate, its key, and the key's password. |

Other parameters are ignored, except that these are refused:

${refusedTable(REFUSED_POSTGRES_PARAMETERS)}
`;
}

/** Formatted, so that the linter and the test of the page agree. */
export function flagDocs(): string {
  return execFileSync('npx', ['biome', 'format', `--stdin-file-path=${PAGE}`], { input: page(), encoding: 'utf8' });
}

if (require.main === module) writeFileSync(PAGE, flagDocs());
