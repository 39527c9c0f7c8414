import { concatPages, mapRecords, memoryStore, processBuffered, type Stream } from 'rx-tide';
import { describe, expect, it } from 'vitest';

const attributes = { share: { op: 'normalized', field: 'x' } } as const;
const SOURCES = {
  'a stream': (stream: Stream) => stream.values(),
  'a stream since a time': (stream: Stream) => stream.values({ since: 0 }),
  'steps after a stream': (stream: Stream) => stream.read().pipe(mapRecords(({ body }) => body)),
  'joined streams': (stream: Stream) => concatPages(stream.values()),
};

async function fill(stream: Stream, numbers: number[]) {
  const bodies = numbers.map((x) => ({ x }));
  await Promise.all([stream.append(bodies), stream.close()]);
}

/** A closed stream of 10 to 50. In memory a change is made at once, so this one falls between two passes. */
async function createChangingStream(change: (stream: Stream) => unknown) {
  let pages = 0;
  const onPage = () => {
    if (pages++ === 0) change(stream);
  };
  const stream = memoryStore({ interceptors: [{ onPage }] }).stream('s');
  await fill(stream, [10, 20, 30, 50]);
  return stream;
}

describe.each(Object.entries(SOURCES))('a request of two passes over %s', (_, open) => {
  describe.each([undefined, 2])('with limit %s', (limit) => {
    const run = (stream: Stream) => processBuffered(open(stream), { attributes, limit });

    it('fails when a truncate comes between them', async () => {
      const stream = await createChangingStream((changed) => changed.truncate(1));
      await expect(run(stream)).rejects.toMatchObject({ code: 'RANGE_UNAVAILABLE' });
    });

    it('fails when the stream is recreated between them', async () => {
      const stream = await createChangingStream((changed) =>
        Promise.all([changed.delete(), fill(changed, [1, 2, 3, 4])]),
      );
      await expect(run(stream)).rejects.toMatchObject({ code: 'RANGE_UNAVAILABLE' });
    });
  });

  it('begins at the new floor when it is run again', async () => {
    const stream = await createChangingStream(() => {});
    const source = open(stream);
    const shares = async () => (await processBuffered(source, { attributes })).rows.map(({ share }) => share);
    expect(await shares()).toEqual([0, 0.25, 0.5, 1]);
    await stream.truncate(2);
    expect(await shares()).toEqual([0, 1]);
  });
});
