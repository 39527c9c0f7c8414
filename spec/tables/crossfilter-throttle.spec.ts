import { createTable } from 'rx-tide';
import { Subject, VirtualTimeScheduler } from 'rxjs';
import { expect, it } from 'vitest';

it('delays a change of rows after a slow flush, but not a change of filters', () => {
  const scheduler = new VirtualTimeScheduler();
  const [rows, filters] = [new Subject<{ x: number }>(), new Subject<any>()];
  using table = createTable(rows, { scheduler });
  const startTimes: number[] = [];
  table.observeCrossfilter({ total: { aggregate: { n: { op: 'count' } } } }, filters).subscribe(() => {
    startTimes.push(scheduler.now());
    scheduler.frame += 100;
  });
  scheduler.schedule(() => rows.next({ x: 1 }), 10);
  scheduler.flush();
  scheduler.schedule(() => rows.next({ x: 2 }), 10);
  scheduler.schedule(() => filters.next({ search: [{ op: 'range', field: 'x', min: 2 }] }), 20);
  scheduler.flush();
  // A flush of 100 ms is followed by 400 ms of idle time.
  expect(startTimes).toEqual([0, 500, 620]);
});
