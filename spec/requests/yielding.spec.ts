import { fromRows, processStream } from 'rx-tide';
import { VirtualTimeScheduler } from 'rxjs';
import { expect, it } from 'vitest';

const ROW_COUNT = 30_000;
const records = Array.from({ length: ROW_COUNT }, (_, index) => ({ x: (index * 7919) % ROW_COUNT }));

/** Each reading of its clock takes a millisecond, so that work consumes virtual time. */
class TickingScheduler extends VirtualTimeScheduler {
  tickCount = 0;
  override now = () => this.tickCount++;
}

/** The source is one synchronous page, so only the work for the last chunk can be scheduled. */
function subscribeToRequest(request, scheduler) {
  const chunks: any[] = [];
  const subscription = fromRows(records, { pageSize: ROW_COUNT, scheduler: new VirtualTimeScheduler() })
    .pipe(processStream(request, { scheduler, every: Infinity }))
    .subscribe((chunk) => chunks.push(chunk));
  return { chunks, subscription };
}

const CASES = [
  ['sorted rows', { sort: ['x'] }, { x: ROW_COUNT - 1 }],
  ['many groups', { groupBy: ['x'], aggregate: { n: { op: 'count' } } }, { x: ROW_COUNT - 1, n: 1 }],
  [
    'quantile bands',
    { groupBy: [{ op: 'quantile', field: 'x' }], aggregate: { n: { op: 'count' } } },
    { x: 4, n: ROW_COUNT / 4 },
  ],
] as const;

it.each(CASES)('yields to the scheduler while it builds the last chunk of %s', (_, request, lastRow) => {
  const scheduler = new TickingScheduler();
  const { chunks } = subscribeToRequest(request, scheduler);
  expect(chunks).toEqual([]);
  scheduler.flush();
  expect(chunks.map(({ rows, stop }) => [rows.at(-1), stop])).toEqual([[lastRow, 'Done']]);
});

it.each(CASES)('emits %s synchronously in virtual time', (_, request, lastRow) => {
  expect(subscribeToRequest(request, new VirtualTimeScheduler()).chunks[0].rows.at(-1)).toEqual(lastRow);
});

it('cancels the sort on unsubscribe', () => {
  const scheduler = new TickingScheduler();
  const { subscription } = subscribeToRequest({ sort: ['x'] }, scheduler);
  expect(scheduler.actions).toHaveLength(1);
  subscription.unsubscribe();
  expect(scheduler.actions).toHaveLength(0);
});
