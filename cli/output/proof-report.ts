import { describeTally, type Snapshot, type Tally } from '../../job/proof';
import { log } from './log';

export function reportProof({ validated, snapshot }: { validated?: Tally; snapshot?: Snapshot }): void {
  if (snapshot) {
    const { connections, binlog } = snapshot;
    const position = binlog ? ` at binlog position ${binlog.file}:${binlog.position}` : '';
    const gtid = binlog?.gtid ? `, GTID ${binlog.gtid}` : '';
    log(
      'INFO',
      `Read one snapshot on ${connections} ${connections === 1 ? 'connection' : 'connections'}${position}${gtid}`,
    );
  }
  // It starts with Sqoop's own words, which scripts look for.
  if (validated) log('INFO', `Data successfully validated: ${describeTally(validated)}`);
}
