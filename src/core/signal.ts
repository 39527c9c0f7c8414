import {
  defer,
  fromEvent,
  NEVER,
  of,
  takeUntil,
  tap,
  type MonoTypeOperatorFunction,
  type Observable,
} from 'rxjs';

/** Emits when the signal aborts, or immediately if it has already aborted. */
export function fromAbortSignal(signal: AbortSignal | undefined): Observable<unknown> {
  return signal ? defer(() => (signal.aborted ? of(signal) : fromEvent(signal, 'abort'))) : NEVER;
}

/** Fails with the signal's reason when it aborts. */
export function untilAborted<T>(signal: AbortSignal | undefined): MonoTypeOperatorFunction<T> {
  return takeUntil(fromAbortSignal(signal).pipe(tap(() => signal!.throwIfAborted())));
}
