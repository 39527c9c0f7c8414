'use client';

import { useEffect, useMemo, useState, type DependencyList } from 'react';
import type { AnyObservable } from '../../core/observable.ts';
import { subscribePerFrame, type RenderState } from './frames.ts';

/** The status of the subscription of `useLive`. It is `loading` until the first emission. */
export type LiveStatus = 'loading' | 'running' | 'stopped' | 'error';

/** The state that `useLive` returns. */
export interface Live<T> {
  /** The latest emission. `append` chunks are converted to snapshots by `accumulateRows`. */
  readonly value: T | undefined;
  /** `stopped` once a value has a `stop`, or the source has completed. */
  readonly status: LiveStatus;
  readonly error: unknown;
  /** `value` is from the run before `deps` changed. */
  readonly stale: boolean;
}

interface HookState<T> extends RenderState<T> {
  /** The run that reported last. */
  readonly run: object;
  /** `latest` is from an earlier run than `run`. */
  readonly stale: boolean;
}

/**
 * Subscribes to an Observable, and renders at most once per frame. When `deps` change it cancels the old run, and keeps its
 * value, marked `stale`, until the new one emits. On a server it subscribes to nothing and stays `loading`.
 *
 * ```tsx
 * const { value, status, stale } = useLive(() => csv(file).pipe(processStream({ where, aggregate })), [file, where]);
 * ```
 *
 * @param open Creates the Observable. An error that it throws is returned in `error`.
 * @param deps The values that `open` depends on, as for `useEffect`.
 */
export function useLive<T>(open: () => AnyObservable<T>, deps: DependencyList): Live<T> {
  const run = useMemo(() => ({ open }), deps);
  const [state, setState] = useState<HookState<T>>();

  useEffect(() => {
    const subscription = subscribePerFrame(run.open, (renderState) =>
      setState((previous) => {
        const latest = renderState.latest ?? previous?.latest;
        return { ...renderState, run, latest, stale: latest !== renderState.latest };
      }),
    );
    return () => subscription.unsubscribe();
  }, [run]);

  return useMemo(() => {
    const value = state?.latest?.value;
    return state?.run === run
      ? { value, status: state.status, error: state.error, stale: state.stale }
      : { value, status: 'loading', error: undefined, stale: state?.latest !== undefined };
  }, [state, run]);
}
