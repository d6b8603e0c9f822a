// A host application's worker, which freezes itself at a chosen point. Started by worker-process.ts.
const { writeSync } = require('node:fs');
const { DefaultLogger, NativeConnection, Runtime, Worker } = require('@temporalio/worker');
const { DecantPlugin } = require('../../../dist');
const { LocalStore } = require('../../../dist/stores/local/local-store');
const { WebHdfsStore } = require('../../../dist/stores/webhdfs/webhdfs-store');

const { taskQueue, config, freezeAt } = JSON.parse(process.argv[2]);
let point = freezeAt && new RegExp(freezeAt);

function pass(step) {
  if (!point?.test(step)) return;
  point = undefined;
  writeSync(1, 'frozen\n');
  process.kill(process.pid, 'SIGSTOP');
}

async function watched(step, work) {
  pass(`before ${step}`);
  const result = await work();
  pass(`after ${step}`);
  return result;
}

for (const { prototype } of [LocalStore, WebHdfsStore]) {
  for (const name of ['createExclusive', 'move', 'remove', 'makeDirectory']) {
    const original = prototype[name];
    prototype[name] = function (...args) {
      return watched(`${name} ${args.join(' ')}`, () => original.apply(this, args));
    };
  }
}

const watchActivities = ({ info }) => ({
  inbound: { execute: (input, next) => watched(info.activityType, () => next(input)) },
});

async function main() {
  Runtime.install({ logger: new DefaultLogger('ERROR'), shutdownSignals: ['SIGTERM'] });
  const worker = await Worker.create({
    connection: await NativeConnection.connect({ address: process.env.TEMPORAL_ADDRESS }),
    taskQueue,
    plugins: [new DecantPlugin(config)],
    interceptors: { activity: [watchActivities] },
    // Each poll that a frozen worker has left open swallows a task until it times out.
    activityTaskPollerBehavior: { type: 'simple-maximum', maximum: 1 },
    workflowTaskPollerBehavior: { type: 'simple-maximum', maximum: 2 },
    stickyQueueScheduleToStartTimeout: '3 s',
  });
  await worker.run();
  process.exit();
}

void main();
