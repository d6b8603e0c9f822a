/**
 * A program that has Temporal's SDK download the server: `node download.js DIR SDK_VERSION`.
 *
 * The SDK downloads only on its way to starting a server. Given `--help`, that server exits
 * at once and the call always fails. The caller looks for the file, and shows the failure if it is missing.
 */
import { Runtime } from '@temporalio/worker';
import { messageOf } from '../../job/errors';

const [downloadDir = '', sdkVersion = ''] = process.argv.slice(2);

Runtime.instance()
  .createEphemeralServer({
    type: 'dev-server',
    exe: { type: 'cached-download', downloadDir, version: 'default', ttl: 0, sdkName: 'sdk-typescript', sdkVersion },
    namespace: 'default',
    ip: '127.0.0.1',
    port: null,
    uiPort: null,
    dbFilename: null,
    ui: false,
    log: { format: 'pretty', level: 'error' },
    extraArgs: ['--help'],
  })
  .catch((error: unknown) => console.log(messageOf(error).replace(/^Failed to start ephemeral server: /, '')));
