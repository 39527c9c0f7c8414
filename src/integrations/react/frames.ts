import { defer, Subscription } from 'rxjs';
import { toObservable, type AnyObservable } from '../../core/observable.ts';
import { STOP_REASONS } from '../../core/page.ts';
import { accumulateRows } from '../../operators/accumulate-rows.ts';
import type { Chunk } from '../../plan/result-types.ts';

/** The state of a subscription at an animation frame. `latest` is absent until it has emitted. */
export interface RenderState<T> {
  readonly latest: { readonly value: T } | undefined;
  readonly status: 'running' | 'stopped' | 'error';
  readonly error: unknown;
}

const hasStop = (value: unknown): boolean =>
  STOP_REASONS.some((reason) => reason === (value as Partial<Chunk> | null)?.stop);

/** Subscribes, and calls `onRender` at most once per animation frame. Unsubscribing flushes a pending state. */
export function subscribePerFrame<T>(
  open: () => AnyObservable<T>,
  onRender: (state: RenderState<T>) => void,
): Subscription {
  let state: RenderState<T> = { latest: undefined, status: 'running', error: undefined };
  let frameRequestId: number | undefined;

  function flush(): void {
    frameRequestId = undefined;
    onRender(state);
  }

  function update(change: Partial<RenderState<T>>): void {
    state = { ...state, ...change };
    frameRequestId ??= requestAnimationFrame(flush);
  }

  const subscription = new Subscription(() => {
    if (frameRequestId === undefined) return;
    cancelAnimationFrame(frameRequestId);
    flush();
  });
  subscription.add(
    defer(() => toObservable(open()))
      .pipe(accumulateRows())
      .subscribe({
        next: (value) => update({ latest: { value }, status: hasStop(value) ? 'stopped' : 'running' }),
        error: (error: unknown) => update({ status: 'error', error }),
        complete: () => state.status === 'stopped' || update({ status: 'stopped' }),
      }),
  );
  return subscription;
}
