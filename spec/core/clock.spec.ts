import { NEVER, VirtualTimeScheduler } from 'rxjs';
import { TestScheduler } from 'rxjs/testing';
import { afterEach, expect, it, vi } from 'vitest';
import { getMonotonicTime } from '../../src/core/clock.ts';
import { countRecords } from '../../src/index.ts';

afterEach(() => void vi.useRealTimers());

it.each([-3_600_000, 3_600_000])('fires a timeout on time after the system clock steps by %i ms', (step) => {
  vi.useFakeTimers();
  const selectStops: string[] = [];
  NEVER.pipe(countRecords({ timeout: 300 })).subscribe(({ stop }) => selectStops.push(stop));
  vi.advanceTimersByTime(100);
  const before = getMonotonicTime();
  vi.setSystemTime(Date.now() + step);
  expect(getMonotonicTime()).toBe(before);
  vi.advanceTimersByTime(199);
  expect(selectStops).toEqual([]);
  vi.advanceTimersByTime(5);
  expect(selectStops).toEqual(['Timeout']);
});

it('follows virtual time inside TestScheduler.run', () => {
  const times: number[] = [];
  const scheduler = new TestScheduler(() => {});
  scheduler.run(() => void scheduler.schedule(() => times.push(getMonotonicTime()), 5000));
  expect(times).toEqual([5000]);
});

it('reads a custom scheduler as it is', () => {
  const scheduler = new VirtualTimeScheduler();
  scheduler.frame = 42;
  expect(getMonotonicTime(scheduler)).toBe(42);
});
