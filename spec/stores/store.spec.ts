import { memoryStore } from 'rx-tide';
import { asyncScheduler } from 'rxjs';
import { afterEach, expect, it, vi } from 'vitest';
import { readBodies, describeEachStore, READ_AVAILABLE } from './each-store.ts';

const LONG_TIMEOUT = { timeout: 50_000 };

afterEach(() => void vi.useRealTimers());

it.each(['', '../x', 'a/../b', 'a/.', '.', 'a\0b', 'a\nb', '\ud800', 'é'.repeat(257), 7])(
  'rejects the name %j',
  (name: any) => {
    for (const call of ['stream', 'namespace']) {
      expect(() => memoryStore()[call](name)).toThrow(expect.objectContaining({ code: 'INVALID_NAME' }));
    }
  },
);

it('delivers an append in memory to a slow reader before it returns', () => {
  vi.useFakeTimers();
  const stream = memoryStore().stream('s');
  const seen: unknown[] = [];
  stream.values().subscribe(({ values }) => {
    seen.push(...values);
    vi.setSystemTime(Date.now() + 100);
  });
  for (const body of [1, 2]) void stream.append([body]);
  expect(seen).toEqual([1, 2]);
});

it('closes when it is disposed', async () => {
  const store = memoryStore();
  {
    await using disposed = store;
    await disposed.stream('s').append([1]);
  }
  await expect(store.list()).rejects.toMatchObject({ code: 'STORE_CLOSED' });
});

it('accepts a Date as expiresAt', async () => {
  const stream = memoryStore().stream('s');
  await stream.create({ expiresAt: new Date('2100-01-01T00:00:00Z') });
  expect((await stream.describe()).settings).toEqual({ expiresAt: 4_102_444_800_000 });
});

it('passes copies of each append and page to interceptors, which can reject them', async () => {
  const seen: unknown[] = [];
  const onAppend = (event) => {
    seen.push(structuredClone(event));
    if (event.bodies.pop() === 'secret') throw new Error('no secrets');
  };
  const stream = memoryStore({ interceptors: [{ onAppend, onPage: (event) => seen.push(event) }] })
    .namespace('n')
    .stream('s');
  await stream.append([1, 2]);
  expect(await readBodies(stream)).toEqual([1, 2]);
  expect(seen).toMatchObject([
    { namespace: 'n', stream: 's', bodies: [1, 2], kind: 'data' },
    { namespace: 'n', stream: 's', records: [{ offset: 0 }, { offset: 1 }] },
  ]);
  await expect(stream.append(['secret'])).rejects.toThrow('no secrets');
  expect(await stream.describe()).toMatchObject({ head: 2 });
});

it('reads through 200 generations of forks, and rejects one more', async () => {
  const store = memoryStore();
  const fork = (n: number) =>
    store.driver.run(`${n}`, { type: 'create', settings: {}, fork: { name: `${n - 1}` } });
  await store.stream('0').append(['root']);
  for (let n = 1; n <= 200; n++) await fork(n);
  await expect(fork(201)).rejects.toMatchObject({ code: 'LIMIT_EXCEEDED' });
  expect(await readBodies(store.stream('200'))).toEqual(['root']);
  expect(await store.stream('200').describe()).toMatchObject({ pins: [] });
});

describeEachStore((open) => {
  it('has limits for each namespace', async () => {
    const store = open({
      limits: (namespace) =>
        namespace === 'small' ? { maxRecordBytes: 3, maxPins: 1, maxProducers: 1 } : {},
    });
    await store.stream('s').append(['long']);
    const stream = store.namespace('small').stream('s');
    await expect(stream.append(['long'])).rejects.toMatchObject({ code: 'RECORD_TOO_LARGE' });
    for (const attempt of [0, 1]) {
      await stream.pin('one', attempt);
      await stream.producer({ id: 'one', attempt }).append([1]);
    }
    await expect(stream.pin('two', 0)).rejects.toMatchObject({ code: 'LIMIT_EXCEEDED' });
    await expect(stream.producer({ id: 'two' }).append([1])).rejects.toMatchObject({
      code: 'LIMIT_EXCEEDED',
    });
  });

  it('lists a few thousand streams, each once and in order', async () => {
    const store = open();
    const names = Array.from({ length: 3000 }, (_, n) => `n${n}`).sort();
    await Promise.all(['m', ...names, 'o'].map((name) => store.stream(name).create()));
    const listed: string[] = [];
    let after: string | undefined;
    do {
      const page = await store.list({ prefix: 'n', after });
      listed.push(...page.streams.map(({ name }) => name));
      after = page.next;
    } while (after);
    expect(listed).toEqual(names);
  });

  it('accepts names and identifiers of the maximum length', async () => {
    const [name, label] = ['é'.repeat(256), 'é'.repeat(750)];
    const store = open().namespace(name);
    await store.stream(name).create({ ttl: 600_000 });
    await store.stream(name).pin(label, 0);
    await store.stream(name).producer({ id: label }).append([1]);
    expect(await store.stream(name).describe()).toMatchObject({
      pins: [{ consumer: label }],
      producers: [{ id: label }],
    });
    expect((await store.list({ prefix: name })).streams).toHaveLength(1);
  });

  it('finishes pending writes when it is closed, and fails reads and later calls', async () => {
    const store = open();
    const stream = store.stream('s');
    const reading = stream.take({ ...LONG_TIMEOUT, idle: Infinity }).catch((error) => error.code);
    const appending = stream.append([1]);
    await store.close();
    expect([await appending, await reading]).toEqual([{ firstOffset: 0, lastOffset: 0 }, 'STORE_CLOSED']);
    for (const call of [() => stream.append([2]), () => stream.take(READ_AVAILABLE), () => store.list()]) {
      await expect(call()).rejects.toMatchObject({ code: 'STORE_CLOSED' });
    }
  });

  it('closes a stream only after the pending writes of its appenders and producers', async () => {
    const store = open();
    const stream = store.namespace('team').stream('s');
    stream.appender().append('appender');
    const producer = stream.producer({ id: 'p' });
    const writes = [producer.append(['first']), producer.append(['second'])];
    producer.appender().append('third');
    await store.namespace('team').stream('s').close();
    expect(new Set(await readBodies(stream))).toEqual(new Set(['appender', 'first', 'second', 'third']));
    await Promise.all(writes);
  });

  it('accepts bodies of the same depth through an appender as through append', async () => {
    const stream = memoryStore().stream('s');
    const outcomes = new Set();
    let body: unknown = 0;
    for (let depth = 1; depth < 205; depth++) {
      body = [body];
      const direct = await stream.append([body]).then(
        () => 'taken',
        ({ code }) => code,
      );
      const buffered = await Promise.resolve()
        .then(() => stream.appender().append(body))
        .then(
          () => 'taken',
          ({ code }) => code,
        );
      expect(buffered).toBe(direct);
      outcomes.add(direct);
    }
    expect(outcomes).toEqual(new Set(['taken', 'NOT_SERIALIZABLE']));
  });

  it('closes only after the pending writes of appenders', async () => {
    const store = open();
    const appender = store.namespace('team').stream('s').appender();
    // Three batches, so that two of them wait behind the first.
    for (let count = 0; count < 5; count++) appender.append('x'.repeat(1_000_000));
    await store.close();
    await expect(appender.flush()).resolves.toBeUndefined();
  });

  it('closes a stream while an appender still receives records', async () => {
    const stream = open().stream('s');
    const appender = stream.appender();
    let isClosed = false;
    appender.append(0);
    const closing = stream.close().then(() => (isClosed = true));
    const feed = async () => {
      for (; !isClosed; await new Promise(setImmediate)) appender.append(1);
    };
    await Promise.all([closing, feed().catch(() => {})]);
    expect(await stream.describe()).toMatchObject({ closed: true });
  });

  it('shares one backend read among the live readers of a stream', async () => {
    const store = open();
    await store.stream('s').create();
    const responses = Array.from({ length: 50 }, () => [] as any[]);
    const reads = responses.map((seen) => store.driver.read('s', {}).subscribe((slice) => seen.push(slice)));
    await expect.poll(() => responses.every((seen) => seen.length === 1), LONG_TIMEOUT).toBe(true);
    await store.reopen().stream('s').append([1]);
    await expect.poll(() => responses.every((seen) => seen.length === 2), LONG_TIMEOUT).toBe(true);
    for (const read of reads) read.unsubscribe();
    expect(new Set(responses.map((seen) => seen[1])).size).toBe(1);
  });

  it('restarts the ttl at a read, and not at a describe', async () => {
    vi.useFakeTimers({ toFake: ['Date'], now: 0 });
    const stream = open({ scheduler: asyncScheduler }).stream('s');
    await stream.create({ ttl: 10_000 });
    vi.setSystemTime(9000);
    await stream.take(READ_AVAILABLE);
    await stream.unpin('waits for the commit before it');
    vi.setSystemTime(18_999);
    await stream.describe();
    vi.setSystemTime(19_000);
    await expect(stream.describe()).rejects.toMatchObject({ code: 'STREAM_NOT_FOUND' });
  });

  it('sweeps expired streams that are never accessed', async () => {
    vi.useFakeTimers({ toFake: ['Date'], now: 0 });
    const store = open({ scheduler: asyncScheduler });
    await store.namespace('n').stream('forgotten').create({ ttl: 10 });
    const stored = async () => await (store.driver.inner as any).shared.backend.list('n\0', '', 10);
    expect(await stored()).toHaveLength(1);
    vi.setSystemTime(61_000);
    await store.stream('other').append([1]);
    await expect.poll(stored, LONG_TIMEOUT).toEqual([]);
  });

  it('shares records with forks, and keeps them until the last fork is deleted', async () => {
    const store = open({ limits: { maxPageRecords: 2 } });
    const fork = (name: string, parent: string, offset?: number) =>
      store.driver.run(name, {
        type: 'create',
        settings: {},
        fork: { name: parent, offset },
        bodies: [`"${name}"`],
      });
    const [root, child, grandchild] = ['root', 'child', 'grandchild'].map((name) => store.stream(name));
    await root.append([0, 1, 2, 3]);
    await expect(fork('child', 'root', 5)).rejects.toMatchObject({ code: 'RANGE_UNAVAILABLE' });
    await fork('child', 'root', 3);
    expect(await fork('child', 'root', 3)).toMatchObject({ created: false });
    await fork('grandchild', 'child');
    await expect(root.truncate(1)).rejects.toMatchObject({ code: 'STREAM_PINNED' });
    await root.delete();
    await child.delete();
    await expect(root.append([4])).rejects.toMatchObject({ code: 'STREAM_GONE' });
    expect((await store.list()).streams.map(({ name }) => name)).toEqual(['grandchild']);
    await grandchild.truncate(1);
    expect(await readBodies(grandchild)).toEqual([1, 2, 'child', 'grandchild']);
    await grandchild.delete();
    expect(await root.append([4])).toEqual({ firstOffset: 0, lastOffset: 0 });
  });
});

it('accepts a batch of the shortest bodies up to its limit, and names the large record of a huge one', async () => {
  const stream = memoryStore({ limits: { maxRecordBytes: 10, maxBatchBytes: 20 } }).stream('s');
  expect(await stream.append(Array(20).fill(1))).toEqual({ firstOffset: 0, lastOffset: 19 });
  await expect(stream.append(Array(21).fill(1))).rejects.toMatchObject({ code: 'BATCH_TOO_LARGE' });
  await expect(stream.append([1, 'x'.repeat(15), ...Array(99).fill(1)])).rejects.toMatchObject({
    code: 'RECORD_TOO_LARGE',
    details: { index: 1, limit: 10 },
  });
});
