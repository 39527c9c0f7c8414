import { iterate, memoryStore, type CallEvent } from 'rx-tide';
import { expect, it, onTestFinished, vi } from 'vitest';
import { describeEachStoreAndRemote, READ_AVAILABLE } from './each-store.ts';

describeEachStoreAndRemote((open) => {
  it("applies a change of a namespace's limits to the next call of an existing handle", async () => {
    let limits = { maxRecordBytes: 10, maxPins: 1 };
    const stream = (await open({ limits: (namespace) => (namespace === 'n' ? limits : {}) }))
      .namespace('n')
      .stream('s');
    const body = 'x'.repeat(20);
    await stream.pin('first', 0);
    await expect(stream.append([body])).rejects.toMatchObject({ code: 'RECORD_TOO_LARGE' });
    await expect(stream.pin('second', 0)).rejects.toMatchObject({ code: 'LIMIT_EXCEEDED' });
    limits = { maxRecordBytes: 100, maxPins: 2 };
    await stream.append([body]);
    await stream.pin('second', 0);
    expect(await stream.describe()).toMatchObject({ head: 1, pins: { length: 2 } });
  });

  it("reports each call's operation, duration and error to an interceptor", async () => {
    const events: CallEvent[] = [];
    const store = (await open({ interceptors: [{ onCall: (event) => events.push(event) }] })).namespace('n');
    const stream = store.stream('s');
    const startTime = Date.now();
    await stream.append([1]);
    await stream.take({ ...READ_AVAILABLE, idle: 50 });
    await stream.take({ ...READ_AVAILABLE, after: 5 }).catch(() => {});
    await stream.close();
    await stream.append([2]).catch(() => {});
    await store.list();
    expect(
      events.map(({ namespace, stream, operation, error }: any) => [
        namespace,
        stream,
        operation,
        error?.code,
      ]),
    ).toEqual([
      ['n', 's', 'append', undefined],
      ['n', 's', 'read', undefined],
      ['n', 's', 'read', 'RANGE_UNAVAILABLE'],
      ['n', 's', 'close', undefined],
      ['n', 's', 'append', 'STREAM_CLOSED'],
      ['n', undefined, 'list', undefined],
    ]);
    expect(events[0].startTime).toBeGreaterThanOrEqual(startTime);
    expect(events[1].duration).toBeGreaterThan(45);
  });
});

it('does not fail a stored append when onCall throws', async () => {
  const logError = vi.spyOn(console, 'error').mockImplementation(() => {});
  onTestFinished(() => logError.mockRestore());
  const stream = memoryStore({ interceptors: [{ onCall: () => expect.unreachable() }] }).stream('s');
  expect(await stream.append([1])).toEqual({ firstOffset: 0, lastOffset: 0 });
  expect(logError).toHaveBeenCalledOnce();
});

it("rejects store.close() for an appender's failure that no call has reported", async () => {
  const store = memoryStore();
  await store.stream('s').create({ maxBytes: 1 });
  store.stream('s').appender().append('too large');
  await expect(store.close()).rejects.toMatchObject({ code: 'STREAM_FULL' });
});

it("closes normally after a fenced attempt's appender has failed", async () => {
  const stream = memoryStore().stream('s');
  await stream.producer({ id: 'p', attempt: 2 }).append(['new']);
  stream.producer({ id: 'p', attempt: 1 }).appender().append('old');
  await stream.close();
  expect(await stream.take(READ_AVAILABLE)).toMatchObject({ count: 1, stop: 'Done' });
});

it('ends a waiting iterate loop with the reason of its signal', async () => {
  const controller = new AbortController();
  const pages = Array.fromAsync(iterate(memoryStore().stream('s').values(), { signal: controller.signal }));
  setTimeout(() => controller.abort('cancelled'));
  await expect(pages).rejects.toBe('cancelled');
});
