import { countRecords, iterate, memoryStore, TideError, type StreamRecord } from 'rx-tide';
import { firstValueFrom, lastValueFrom, map } from 'rxjs';
import { TestScheduler } from 'rxjs/testing';
import * as v from 'valibot';
import { describe, expect, expectTypeOf, it, vi } from 'vitest';
import { describeSource } from '../../src/core/source.ts';
import { readBodies, READ_AVAILABLE } from './each-store.ts';

const code = (expected: string, details = {}) =>
  expect.objectContaining({ code: expected, details: expect.objectContaining(details) });
const createStream = <T = unknown>() => memoryStore().stream<T>('s');
const createRange = (count: number) => [...Array(count).keys()];

describe('in virtual time', () => {
  const runMarbles = (run: Parameters<TestScheduler['run']>[0]) =>
    new TestScheduler((actual, expected) => expect(actual).toEqual(expected)).run(run);

  it('delivers an append in its own frame, and stops with Idle after the last', () => {
    runMarbles(({ cold, expectObservable }) => {
      const stream = createStream();
      cold('-a--b').subscribe((body) => void stream.append([body]));
      expectObservable(stream.values().pipe(countRecords({ idle: 5 }))).toBe('9ms (r|)', {
        r: { value: 2, count: 2, lastOffset: 1, cursor: expect.any(String), stop: 'Idle', done: false },
      });
    });
  });

  it('fails a waiting reader at the moment that its stream expires, which an append postpones', () => {
    runMarbles(({ cold, expectObservable }) => {
      const stream = createStream();
      void stream.create({ ttl: 10 });
      cold('----a').subscribe((body) => void stream.append([body]));
      expectObservable(stream.values().pipe(countRecords())).toBe('14ms #', {}, code('RANGE_UNAVAILABLE'));
    });
  });

  it('keeps order when a reader appends to the stream that it reads', () => {
    const stream = createStream<number>();
    const seen: number[][] = [[], []];
    stream.values().subscribe(({ values }) => {
      seen[0].push(...values);
      for (const n of values) if (n < 3) void stream.append([n + 1]);
    });
    stream.values().subscribe(({ values }) => seen[1].push(...values));
    void stream.append([0]);
    expect(seen).toEqual([createRange(4), createRange(4)]);
  });
});

describe('take, filter and reduce', () => {
  it('need a timeout, and reject unknown options and two starts', async () => {
    const stream = createStream();
    for (const options of [
      undefined,
      {},
      { timeout: 1, limit: 2 },
      { timeout: 1, after: 0, from: 'now' },
      { timeout: 1, since: new Date(NaN) },
    ]) {
      await expect(stream.take(options as never)).rejects.toEqual(code('INVALID_OPTION'));
    }
    await expect(stream.filter(undefined as never, READ_AVAILABLE)).rejects.toEqual(code('INVALID_OPTION'));
  });

  it('bound take and filter by 1,000 records and 256 KiB, and reduce by neither', async () => {
    const [small, large] = [createStream(), createStream()];
    await small.append(createRange(1500));
    await large.append(Array(300).fill('x'.repeat(1022)));
    const timeout = 50_000;
    expect(await small.take({ timeout })).toMatchObject({ count: 1000, stop: 'MaxRecords' });
    expect(await large.filter(() => true, { timeout })).toMatchObject({ count: 256, stop: 'MaxBytes' });
    expect(await small.reduce((n) => n + 1, 0, { timeout, idle: 0 })).toMatchObject({ value: 1500 });
    expect(await large.reduce((n) => n + 1, 0, { timeout, idle: 0 })).toMatchObject({ value: 300 });
  });

  it('stop with Idle after a second by default', async () => {
    const scheduler = new TestScheduler(() => {});
    scheduler.maxFrames = Infinity;
    const call = createStream().take({ timeout: 1001, scheduler });
    const shorter = createStream().take({ timeout: 999, scheduler });
    scheduler.flush();
    expect([(await call).stop, (await shorter).stop]).toEqual(['Idle', 'Timeout']);
  });

  it('reject with the reason of an aborted signal', async () => {
    const controller = new AbortController();
    const options = { timeout: Infinity, idle: Infinity, signal: controller.signal };
    const waiting = createStream().take(options);
    controller.abort('enough');
    await expect(waiting).rejects.toBe('enough');
    await expect(createStream().take(options)).rejects.toBe('enough');
  });

  it('infer their types', async () => {
    const stream = createStream<string | number>();
    const texts = await stream.filter(
      (record): record is StreamRecord<string> => typeof record.body === 'string',
      READ_AVAILABLE,
    );
    expectTypeOf(texts.records).toEqualTypeOf<StreamRecord<string>[]>();
    expect(texts).toEqual({
      records: [],
      count: 0,
      lastOffset: -1,
      cursor: expect.any(String),
      stop: 'Idle',
      done: false,
    });
  });
});

describe('as a source', () => {
  it('pauses for a slow consumer, which a truncate can then overtake', async () => {
    const stream = createStream();
    await stream.append(createRange(5000));
    const readSlowly = async () => {
      for await (const { values } of iterate(stream.values(), { depth: 1 }))
        if (values.length > 0) await stream.truncate(4000);
    };
    await expect(readSlowly()).rejects.toEqual(code('RANGE_UNAVAILABLE', { floor: 4000, head: 5000 }));
  });

  it('has an identity for each stream, projection and start, and checks it on resume', async () => {
    const stream = createStream();
    const getIdentity = (source) => firstValueFrom(describeSource(source).identity!());
    expect(await getIdentity(stream.read())).toBeUndefined();
    await stream.append([0, 1, 2]);
    await stream.close();
    const sources = [
      stream.values(),
      stream.read(),
      stream.values({ after: 0 }),
      stream.values({ since: 1 }),
    ];
    const identities = await Promise.all(sources.map(getIdentity));
    expect(new Set(identities).size).toBe(4);
    const resumed = describeSource(stream.values()).open({ after: 1, identity: identities[0] });
    expect(await lastValueFrom(resumed.pipe(map(({ values }) => values)))).toEqual([2]);
    await stream.delete();
    await stream.append([9]);
    await expect(lastValueFrom(resumed)).rejects.toEqual(code('SOURCE_CHANGED'));
  });
});

describe('a schema', () => {
  const Order = v.object({ items: v.array(v.number()) });
  const Slow = v.pipeAsync(
    v.number(),
    v.checkAsync((n) => new Promise((resolve) => setTimeout(resolve, 10 - n, n < 9))),
  );

  it('rejects an entire append, and reports the index and path', async () => {
    const stream = memoryStore().stream('s', { schema: Order });
    const rejected = stream.append([{ items: [] }, { items: [1, 'two' as never] }]);
    await expect(rejected).rejects.toEqual(code('INVALID_BODY', { index: 1, path: 'body.items[1]' }));
    expect(() => stream.appender().append({} as never)).toThrow(code('INVALID_BODY'));
    expect(await readBodies(stream)).toEqual([]);
  });

  it('checks what other writers stored, and changes nothing', async () => {
    const store = memoryStore();
    await store.stream('s').append([{ items: [], extra: 1 }]);
    expect(await readBodies(store.stream('s', { schema: Order }))).toEqual([{ items: [], extra: 1 }]);
    await store.stream('s').append([null]);
    await expect(readBodies(store.stream('s', { schema: Order }))).rejects.toEqual(
      code('INVALID_BODY', { offset: 1 }),
    );
  });

  it('keeps appends, a close and pages in order when it is asynchronous', async () => {
    const stream = memoryStore({ limits: { maxPageRecords: 2 } }).stream('s', { schema: Slow });
    await expect(stream.append([9])).rejects.toEqual(code('INVALID_BODY'));
    await Promise.all([...createRange(5).map((n) => stream.append([n])), stream.close()]);
    expect(await readBodies(stream)).toEqual(createRange(5));
  });

  it('does not stop with Idle during validation', async () => {
    const stream = memoryStore().stream('s', { schema: Slow });
    const reading = stream.take({ timeout: 50_000, idle: 2, maxRecords: 1 });
    void stream.intake.driver.run('s', { type: 'append', bodies: ['0'] });
    expect(await reading).toMatchObject({ count: 1 });
  });
});

describe('an appender', () => {
  it('splits its records into batches within maxBatchBytes', async () => {
    const stream = memoryStore({ limits: { maxBatchBytes: 10 } }).stream('s');
    const appender = stream.appender();
    for (const n of createRange(100)) appender.append(n);
    await appender.flush();
    expect(await readBodies(stream)).toEqual(createRange(100));
  });

  it('is bounded, and writes nothing after a failed batch', async () => {
    const stream = memoryStore({ limits: { maxBatchBytes: 3 } }).stream('s');
    await stream.create({ maxRecords: 4 });
    const appender = stream.appender({ maxBuffered: 6 });
    for (const n of createRange(7)) appender.append(n);
    expect(() => appender.append(7)).toThrow(code('APPENDER_FULL'));
    await expect(appender.flush()).rejects.toEqual(code('STREAM_FULL'));
    expect(() => appender.append(7)).toThrow(code('STREAM_FULL'));
    expect(await readBodies(stream)).toEqual([0, 1, 2]);
  });

  it('pauses a fold, so that a long backlog does not overflow its buffer', async () => {
    const store = memoryStore();
    const [from, to] = [store.stream('from'), store.stream('to')];
    for (let batch = 0; batch < 20; batch++) await from.append(Array(100).fill('x'.repeat(10_000)));
    const appender = to.appender({ maxBuffered: 3e6 });
    await from.reduce((_, { body }) => appender.append(body), undefined as void, READ_AVAILABLE);
    expect(await to.describe()).toMatchObject({ head: 2000 });
  });
});

describe('a producer', () => {
  const openWithLostReplies = (count: number) => {
    const store = memoryStore();
    const run = store.driver.run.bind(store.driver);
    store.driver.run = async (name, command) => {
      const result = await run(name, command);
      if (count-- > 0) throw new TideError('STORE_UNAVAILABLE', 'no answer');
      return result;
    };
    return store.stream('s');
  };

  it('sends a batch again when its reply is lost, and it is stored once', async () => {
    const stream = openWithLostReplies(2);
    const producer = stream.producer({ id: 'p' });
    await Promise.all([producer.append(['a']), producer.append(['b'])]);
    expect(await readBodies(stream)).toEqual(['a', 'b']);
  });

  it('fails permanently after retryFor, since its last batch may be stored', async () => {
    const producer = openWithLostReplies(1).producer({ id: 'p', retryFor: 0 });
    await expect(producer.append(['a'])).rejects.toEqual(code('STORE_UNAVAILABLE'));
    await expect(producer.append(['a'])).rejects.toEqual(code('STORE_UNAVAILABLE'));
    expect(producer.signal.aborted).toBe(true);
  });

  it('flushes its appenders when it is disposed, and does not mark the attempt as finished', async () => {
    const stream = createStream();
    {
      await using producer = stream.producer({ id: 'p' });
      producer.appender().append('a');
      void producer.append(['b']);
    }
    expect(await stream.describe()).toMatchObject({ head: 2, producers: [{ id: 'p', finished: false }] });
  });

  it('has its signal aborted by a delete', async () => {
    const stream = createStream();
    await stream.append([0]);
    const { signal } = stream.producer({ id: 'p' });
    await stream.delete();
    await vi.waitFor(() => expect(signal.reason).toEqual(code('RANGE_UNAVAILABLE')));
  });
});
