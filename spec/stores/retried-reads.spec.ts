import { mapRecords, memoryStore, processBuffered, remoteStore } from 'rx-tide';
import { streamHandler } from 'rx-tide/server';
import { concat, defer, merge, retry } from 'rxjs';
import { describe, expect, it } from 'vitest';
import { listen } from '../support/server.ts';
import { closeAfterTest, describeEachStore } from './each-store.ts';

const SUM = { aggregate: { sum: { op: 'sum', field: 'x' } } } as const;

function declareTests(openStore) {
  async function createStream(store, name: string, values: number[]) {
    const stream = store.stream(name);
    await stream.append(values.map((x) => ({ x })));
    await stream.close();
    return stream;
  }
  function failOnceAt(value: number) {
    let hasFailed = false;
    return mapRecords((row: any) => {
      if (row.x !== value || hasFailed) return row;
      hasFailed = true;
      throw new Error('transient');
    });
  }

  it.each(Object.entries({ concat, merge }))('joins two streams with %s', async (_, join: any) => {
    const store = await openStore();
    const [a, b] = [await createStream(store, 'a', [1, 2]), await createStream(store, 'b', [10, 20])];
    const result = await processBuffered(join(a.values(), b.values()), SUM);
    expect(result).toMatchObject({ rows: [{ sum: 33 }], stop: 'Done', lastOffset: 3 });
  });

  it('counts each record once after a retry', async () => {
    const stream = await createStream(await openStore(), 'a', [1, 10, 100, 1000]);
    const result = await processBuffered(stream.values().pipe(failOnceAt(100), retry(1)), SUM);
    expect(result).toMatchObject({ rows: [{ sum: 1111 }], stop: 'Done', lastOffset: 3 });
  });

  it('fails if the records after the failure were truncated before the retry', async () => {
    const stream = await createStream(await openStore(), 'a', [1, 10, 100, 1000]);
    const source = stream
      .values()
      .pipe(failOnceAt(10), retry({ delay: () => defer(() => stream.truncate(3)) }));
    await expect(processBuffered(source, SUM)).rejects.toMatchObject({ code: 'MISSING_PAGE' });
  });
}

describeEachStore(declareTests);
describe('remoteStore', () =>
  declareTests(async () =>
    closeAfterTest(remoteStore(await listen(streamHandler(memoryStore(), { authorize: () => true })))),
  ));
