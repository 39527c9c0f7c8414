import type { StreamList } from '../../stores/types.ts';
import {
  assertEqual,
  assertMatches,
  assertRejects,
  createRange,
  observeRead,
  readBodies,
  waitUntil,
  type TestCases,
} from './helpers.ts';

export const RETENTION_TESTS: TestCases = {
  async 'truncates within a batch, never lowers the floor, and rejects an offset past the head'({ stream }) {
    await assertRejects(stream.truncate(0), 'STREAM_NOT_FOUND');
    await stream.append(['a', 'é', 'ccc']);
    await stream.truncate(1);
    await stream.truncate(0);
    await assertRejects(stream.truncate(4), 'RANGE_UNAVAILABLE');
    assertMatches(await stream.describe(), { floor: 1, head: 3, bytes: 9 });
    await stream.truncate(3);
    assertEqual(await stream.append([1]), { firstOffset: 3, lastOffset: 3 });
    assertMatches(await stream.describe(), { floor: 3, bytes: 1 });
  },

  async 'deletes all data of a stream, and assigns a new id when it is recreated'({ stream }) {
    await stream.delete();
    await stream.producer({ id: 'p', attempt: 5 }).append([0, 1]);
    await stream.pin('c', 0);
    const { id } = await stream.describe();
    await stream.delete({ force: true });
    await assertRejects(stream.describe(), 'STREAM_NOT_FOUND');
    await stream.producer({ id: 'p', attempt: 1 }).append([2]);
    const recreated = await stream.describe();
    assertEqual([recreated.id === id, recreated.pins, await readBodies(stream)], [false, [], [2]]);
  },

  async 'protects pinned records from a truncate and a delete'({ stream }) {
    await stream.pin('early', 0);
    await stream.append(createRange(5));
    await stream.pin('late', 3);
    await assertRejects(stream.truncate(1), 'STREAM_PINNED', { consumer: 'early' });
    await stream.pin('early', 2);
    await stream.truncate(2);
    await assertRejects(stream.pin('behind', 1), 'RANGE_UNAVAILABLE');
    await stream.unpin('early');
    await stream.unpin('nobody');
    assertEqual((await stream.describe()).pins, [{ consumer: 'late', offset: 3 }]);
    await assertRejects(stream.delete(), 'STREAM_PINNED');
    await stream.unpin('late');
    await stream.delete();
  },

  async 'removes a pin when its lease expires'({ stream }) {
    await stream.append([0, 1]);
    await stream.pin('brief', 0, { lease: 30 });
    await stream.pin('long', 1, { lease: 600_000 });
    await waitUntil(() => stream.truncate(1));
    await assertRejects(stream.truncate(2), 'STREAM_PINNED', { consumer: 'long' });
  },

  async 'applies retention up to the lowest pin'({ stream }) {
    await stream.create({ retention: 30 });
    await stream.pin('c', 0);
    await stream.append(createRange(4));
    await stream.pin('c', 2);
    await waitUntil(async () => assertMatches(await stream.describe(), { floor: 2, bytes: 2 }));
    assertEqual(await readBodies(stream), [2, 3]);
    await stream.unpin('c');
    assertMatches(await stream.describe(), { floor: 4, head: 4, bytes: 0 });
  },

  async 'expires a stream once it has no pin, and fails its readers'({ stream }) {
    await stream.pin('c', 0);
    await stream.create({ expiresAt: 1 });
    await stream.append([0]);
    const { ended } = await observeRead(stream.values());
    await stream.pin('c', 0, { lease: 0 });
    await assertRejects(ended, 'RANGE_UNAVAILABLE');
    await assertRejects(stream.describe(), 'STREAM_NOT_FOUND');
  },

  async 'makes a stage visible only when it is published, and publishes it once'({
    store: { driver },
    stream,
  }) {
    const { name } = stream;
    await driver.run(name, { type: 'stage', key: 'k', bodies: ['"replaced"'] });
    await driver.run(name, { type: 'stage', key: 'k', bodies: ['1'] });
    await driver.run(name, { type: 'stage', key: 'k', part: 1, bodies: ['2'] });
    await stream.append([0]);
    assertEqual(await readBodies(stream), [0]);
    assertMatches(await driver.run(name, { type: 'publish', key: 'k' }), {
      firstOffset: 1,
      lastOffset: 2,
      duplicate: false,
    });
    await driver.run(name, { type: 'stage', key: 'k', bodies: ['1'] });
    await stream.close();
    assertMatches(await driver.run(name, { type: 'publish', key: 'k' }), {
      firstOffset: 1,
      lastOffset: 2,
      duplicate: true,
    });
    assertEqual(await readBodies(stream), [0, 1, 2]);
  },

  async 'cannot publish a stage that was discarded or has expired'({ store: { driver }, stream: { name } }) {
    await driver.run(name, { type: 'stage', key: 'dropped', bodies: ['1'] });
    await driver.run(name, { type: 'discard', key: 'dropped' });
    await driver.run(name, { type: 'stage', key: 'lapsed', bodies: ['1'], lease: 0 });
    for (const key of ['dropped', 'lapsed'])
      await assertRejects(driver.run(name, { type: 'publish', key }), 'STAGE_NOT_FOUND');
  },

  async 'rejects staged JSON in a stream of bytes'({ store: { driver }, stream }) {
    const { name } = stream;
    await driver.run(name, { type: 'stage', key: 'early', bodies: ['1'] });
    await stream.create({ meta: { contentType: 'text/plain' } });
    await assertRejects(driver.run(name, { type: 'publish', key: 'early' }), 'SETTINGS_CONFLICT');
    await assertRejects(driver.run(name, { type: 'stage', key: 'late', bodies: ['2'] }), 'SETTINGS_CONFLICT');
    assertMatches(await stream.describe(), { head: 0 });
  },

  async 'lists streams by prefix, in pages'({ store, stream, createStream }) {
    const suffixes = ['/a', '/a/b', '/b', '/\uffee', '/😀'];
    for (const suffix of [...suffixes].reverse()) await createStream(suffix).append([suffix]);
    await stream.append([0]);
    await createStream('/gone').append([0]);
    await createStream('/gone').delete();
    const prefix = `${stream.name}/`;
    const names: string[] = [];
    let page: StreamList | undefined;
    do {
      page = await store.list({ prefix, limit: 2, after: page?.next });
      assertEqual(page.streams.length <= 2, true);
      names.push(...page.streams.map(({ name }) => name));
    } while (page.next !== undefined);
    assertEqual(
      names,
      suffixes.map((suffix) => stream.name + suffix),
    );
    await createStream('/b').pin('c', 0);
    const { streams } = await store.list({ prefix, pinned: true });
    assertEqual(
      streams.map(({ name, head }) => [name, head]),
      [[`${prefix}b`, 1]],
    );
  },

  async 'treats names with special characters as distinct'({ createStream }) {
    const suffixes = [
      'a',
      'A',
      'a/',
      'a//b',
      'a%2Fb',
      'a/b',
      'a b',
      'a?x=1#y',
      '{1}*[',
      'a\\b',
      'a:b',
      '...',
      'é',
      'e\u0301',
    ];
    for (const suffix of suffixes) await createStream(suffix).append([suffix]);
    for (const suffix of suffixes) assertEqual(await readBodies(createStream(suffix)), [suffix]);
  },

  async 'isolates namespaces'({ store, stream }) {
    const { name } = stream;
    const namespaces = [
      store,
      store.namespace('one'),
      store.namespace('one-'),
      store.namespace('one').namespace('two'),
    ];
    try {
      for (const [index, namespace] of namespaces.entries()) await namespace.stream(name).append([index]);
      for (const [index, namespace] of namespaces.entries()) {
        assertEqual(await readBodies(namespace.stream(name)), [index]);
        assertEqual((await namespace.list({ prefix: name })).streams.length, 1);
      }
      assertEqual(await readBodies(store.stream(`one/${name}`)), []);
    } finally {
      for (const namespace of namespaces) await namespace.stream(name).delete();
    }
  },
};
