import { accumulateRows, fromRows, processStream } from 'rx-tide';
import { concat, of } from 'rxjs';
import { expect, it } from 'vitest';
import { recordEmissions } from '../support/reads.ts';

const createRun = (ids: number[]) =>
  fromRows(
    ids.map((id) => ({ id })),
    { pageSize: 2 },
  ).pipe(processStream({ where: 'id > 0' }, { every: 0 }));
const getSnapshots = (source) =>
  recordEmissions<any>(source.pipe(accumulateRows()))
    .values.filter(({ rows }) => rows.length > 0)
    .map(({ kind, rows }) => `${kind} ${rows.map(({ id }) => id).join('')}`);

it('converts append chunks to snapshots, and never changes an emitted one', () => {
  expect(getSnapshots(createRun([1, 2, 0, 3, 4]))).toEqual(['snapshot 12', 'snapshot 123', 'snapshot 1234']);
});

it('restarts with each run and each subscription', () => {
  const runs = concat(createRun([1, 2, 3]), createRun([4]));
  expect(getSnapshots(runs)).toEqual(['snapshot 12', 'snapshot 123', 'snapshot 4']);
  const shared = createRun([1, 2, 3]).pipe(accumulateRows());
  expect(recordEmissions(shared).values).toEqual(recordEmissions(shared).values);
});

it('passes other values unchanged', () => {
  const snapshot = { kind: 'snapshot', rows: [{ id: 1 }], sequence: 0 };
  const { values } = recordEmissions(of(snapshot, null, 3).pipe(accumulateRows()));
  expect(values).toEqual([snapshot, null, 3]);
  expect(values[0]).toBe(snapshot);
});
