import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Store } from 'rx-tide';

const READ_ALL = { timeout: Infinity, idle: Infinity, maxRecords: Infinity, maxBytes: Infinity };
const BATCH_SIZE = 3;

/**
 * Keeps plain writers, producers and a live reader busy on each stream through `faultCount` calls of `injectFault`.
 * It then checks that the streams contain exactly the acknowledged batches, and returns their number.
 */
export async function checkWritesSurvive(
  openStore: () => Store,
  names: string[],
  injectFault: () => Promise<unknown>,
  faultCount = 1,
) {
  await using resources = new AsyncDisposableStack();
  const stores = [0, 1, 2].map(() => resources.use(openStore()));
  const liveReads = names.map((name) => stores[2].stream(name).take(READ_ALL));
  let isStopped = false;
  const writers = names.flatMap((name) =>
    [0, 1, 2, 3].map((index) => {
      const stream = stores[index % 2].stream(name);
      const target = index < 2 ? stream : stream.producer({ id: `p${index}` });
      const acknowledged: [firstOffset: number, bodies: string[]][] = [];
      const write = async () => {
        while (!isStopped) {
          const bodies = Array.from(
            { length: BATCH_SIZE },
            (_, part) => `${index}.${acknowledged.length}.${part}`,
          );
          acknowledged.push([(await target.append(bodies)).firstOffset, bodies]);
        }
      };
      return { name, acknowledged, ended: write() };
    }),
  );
  const allEnded = Promise.all([...writers.map(({ ended }) => ended), ...liveReads]);
  allEnded.catch(() => {});
  const waitForProgress = async () => {
    const targetCounts = writers.map(({ acknowledged }) => acknowledged.length + 10);
    while (writers.some(({ acknowledged }, index) => acknowledged.length < targetCounts[index])) {
      await Promise.race([sleep(20), allEnded]);
    }
  };
  await waitForProgress();
  for (let fault = 0; fault < faultCount; fault++) {
    await injectFault();
    await waitForProgress();
  }
  isStopped = true;
  await Promise.all(writers.map(({ ended }) => ended));

  for (const [index, name] of names.entries()) {
    await stores[0].stream(name).close();
    const expected = writers
      .filter((writer) => writer.name === name)
      .flatMap(({ acknowledged }) => acknowledged)
      .sort(([left], [right]) => left - right)
      .flatMap(([firstOffset, bodies]) => bodies.map((body, part) => [firstOffset + part, body]));
    const { records } = await stores[1].stream(name).take(READ_ALL);
    assert.deepEqual(
      records.map(({ offset, body }) => [offset, body]),
      expected,
      'a batch is lost, torn or repeated',
    );
    assert.deepEqual(
      (await liveReads[index]).records,
      records,
      'a live reader received other records than are stored',
    );
  }
  return writers.flatMap(({ acknowledged }) => acknowledged).length;
}
