import { createHook } from 'node:async_hooks';
import { setImmediate } from 'node:timers/promises';
import { filter, firstValueFrom } from 'rxjs';
import { memoryStore, remoteStore } from 'rx-tide';
import { streamHandler } from 'rx-tide/server';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { listen, startFaultyProxy } from '../../support/server.ts';

const WAIT_OPTIONS = { timeout: 30_000, interval: 200 };
const READER_COUNT = 50;
const range = (count: number) => Array.from({ length: count }, (_, index) => index);

/** Counts the pending timers that would keep a process alive, on both sides. */
function watchTimers() {
  const timers = new Map<number, NodeJS.Timeout>();
  const hook = createHook({
    init(id, type, _, timer) {
      if (type === 'Timeout') timers.set(id, timer as NodeJS.Timeout);
    },
    destroy: (id) => void timers.delete(id),
  }).enable();
  onTestFinished(() => void hook.disable());
  return () => [...timers.values()].filter((timer) => timer.hasRef()).length;
}

describe.each([
  ['node:http', {}],
  ['fetch', { fetch }],
])('reads over %s that are opened and closed repeatedly', (_, options) => {
  it('leave no timer, socket or read permit', async () => {
    const local = memoryStore();
    await local.stream('s').append([1]);
    const permitCount = 4 * READER_COUNT;
    const handler = streamHandler(local, { authorize: () => true, rateLimits: { openReads: permitCount } });
    const proxy = await startFaultyProxy(await listen(handler));
    // With this heartbeat, a leaked timeout outlasts the wait below.
    const remote = remoteStore(proxy.url, { ...options, heartbeat: 30_000 });
    const pages = remote.stream('s').values();
    const countPendingTimers = watchTimers();

    for (let count = 0; count < 2000; count++) pages.subscribe().unsubscribe();
    const readers = [
      () => firstValueFrom(pages.pipe(filter(({ values }) => values.length > 0))),
      () => firstValueFrom(pages.pipe(filter(({ behind }) => !behind))),
      async (tickCount: number) => {
        const subscription = pages.subscribe();
        for (let tick = 0; tick < tickCount; tick++) await setImmediate();
        subscription.unsubscribe();
      },
    ];
    await Promise.all(
      range(READER_COUNT).map(async (reader) => {
        for (const round of range(42)) await readers[(reader + round) % 3](round % 7);
      }),
    );

    expect(await firstValueFrom(remote.connection)).toBe('idle');
    // `waitFor` has two timers.
    await vi.waitFor(() => expect(countPendingTimers()).toBeLessThanOrEqual(2), WAIT_OPTIONS);
    // Idle connections are kept for a few seconds.
    await vi.waitFor(() => expect(proxy.getConnectionCount()).toBe(0), WAIT_OPTIONS);
    const response = await fetch(`${proxy.url}/v1/follow`, {
      method: 'POST',
      headers: { 'content-type': 'application/json' },
      body: JSON.stringify(Array(permitCount).fill({ stream: 's', range: { through: 0 } })),
    });
    expect((await response.text()).match(/^event: \d+$/gm)).toHaveLength(permitCount);
  });
});
