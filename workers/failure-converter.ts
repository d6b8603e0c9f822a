import { DefaultFailureConverter } from '@temporalio/common/lib/converter/failure-converter';

/**
 * Puts a failure's message and stack trace, which may quote SQL or a row, into a payload for the codec to encode. The
 * bundle of workflows has this built in, so the plugin turns it off there for a worker that has not asked for it.
 */
export const failureConverter = new DefaultFailureConverter({
  encodeCommonAttributes: !('decantPlainFailures' in globalThis),
});
