import { BehaviorSubject } from 'rxjs';
import { expect, it } from 'vitest';
import { Backpressure } from '../../src/core/backpressure.ts';

function recordChanges(backpressure: Backpressure) {
  const changes: boolean[] = [];
  backpressure.paused.subscribe((isPaused) => changes.push(isPaused));
  return changes;
}

it('pauses at the high-water mark and emits only changes', () => {
  const backpressure = new Backpressure(3);
  const changes = recordChanges(backpressure);
  backpressure.addBacklog(2);
  expect(changes).toEqual([false]);
  backpressure.addBacklog(1);
  backpressure.addBacklog(1);
  expect(changes).toEqual([false, true]);
  backpressure.setBacklog(2);
  expect(changes).toEqual([false, true, false]);
});

it('stays paused while any followed signal is paused', () => {
  const backpressure = new Backpressure();
  const [first, second] = [new BehaviorSubject(true), new BehaviorSubject(true)];
  backpressure.followSignal(first);
  const subscription = backpressure.followSignal(second);
  first.next(false);
  expect(backpressure.paused.value).toBe(true);
  subscription.unsubscribe();
  expect(backpressure.paused.value).toBe(false);
});

it('resumes when a followed signal fails', () => {
  const backpressure = new Backpressure();
  const signal = new BehaviorSubject(true);
  backpressure.followSignal(signal);
  signal.error(new Error('write failed'));
  expect(backpressure.paused.value).toBe(false);
});
