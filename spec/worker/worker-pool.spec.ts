import { serveEngine, workerEngine } from 'rx-tide/worker';
import { expect, it, onTestFinished } from 'vitest';
import { createSalesCsv, last } from './support.ts';

const COUNT = { aggregate: { n: { op: 'count' } } } as const;
const createFile = (rowCount) => new File([createSalesCsv(rowCount)], 'sales.csv');

/** Returns an engine over two workers, and the index of the worker that received each job. */
function connectWorkers() {
  const workerIndexes = [];
  const ports = [0, 1].map((index) => {
    const { port1, port2 } = new MessageChannel();
    port2.addEventListener('message', ({ data }) => data.$tide.type === 'run' && workerIndexes.push(index));
    const serving = serveEngine({ port: port2 });
    onTestFinished(() => {
      serving.unsubscribe();
      port1.close();
    });
    return port1;
  });
  return { engine: workerEngine(ports), workerIndexes };
}

it('runs concurrent scans on different workers, and returns to the worker that has read a file', async () => {
  const { engine, workerIndexes } = connectWorkers();
  const files = [createFile(10), createFile(20)];
  const countRows = async (file) => (await last(engine.processStream(file, COUNT))).rows[0].n;
  expect(await Promise.all(files.map(countRows))).toEqual([10, 20]);
  expect(workerIndexes.splice(0).sort((left, right) => left - right)).toEqual([0, 1]);
  for (const file of [files[1], files[0], files[1]]) await countRows(file);
  expect(workerIndexes).toEqual([0, 1, 0]);
});

it.each([[[]], [[{}]]])('rejects the workers %j', (workers) => {
  expect(() => workerEngine(workers)).toThrow(expect.objectContaining({ code: 'INVALID_OPTION' }));
});
