import { DefaultFailureConverter } from '@temporalio/common/lib/converter/failure-converter';

/** Puts a failure's message and stack trace, which may quote SQL or a row, into a payload for the codec to encode. */
export const failureConverter = new DefaultFailureConverter({ encodeCommonAttributes: true });
