import { expect, test, vi } from 'vitest';
import { IdleWatch } from '../../transfer/export/idle-watch';

test('a transaction may wait for its input for as long as it has written, plus five seconds', async (t) => {
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout', 'performance'] });
  t.onTestFinished(() => void vi.useRealTimers());
  const watch = new IdleWatch();
  vi.advanceTimersByTime(4000);
  await watch.whileWriting(async () => void vi.advanceTimersByTime(60_000));
  vi.advanceTimersByTime(60_999);
  expect(watch.signal.aborted).toBe(false);
  vi.advanceTimersByTime(1);
  expect(watch.signal.reason).toMatchObject({ retryable: true });
});
