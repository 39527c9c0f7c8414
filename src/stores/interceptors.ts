import { defer, finalize, tap, type Observable } from 'rxjs';
import { getRecords, parseBodies } from './batch.ts';
import type { Command, ReadResponse } from './driver.ts';
import type { CallEvent, Interceptor } from './types.ts';

type CallTarget = Pick<CallEvent, 'namespace' | 'stream' | 'operation'>;

/** Starts timing a call, and returns the function that reports its end. */
function startCall(interceptors: readonly Interceptor[], target: CallTarget): (error?: unknown) => void {
  const startTime = Date.now();
  const monotonicStart = performance.now();
  return (error) => {
    const event = { ...target, startTime, duration: performance.now() - monotonicStart, error };
    for (const { onCall } of interceptors) {
      try {
        onCall?.(event);
      } catch (interceptorError) {
        // The call has ended. Failing it now would report a stored append as rejected.
        console.error(interceptorError);
      }
    }
  };
}

export async function interceptCall<Result>(
  interceptors: readonly Interceptor[],
  target: CallTarget,
  call: () => Promise<Result>,
): Promise<Result> {
  const endCall = startCall(interceptors, target);
  try {
    const result = await call();
    endCall();
    return result;
  } catch (error) {
    endCall(error);
    throw error;
  }
}

export function interceptAppend(
  interceptors: readonly Interceptor[],
  namespace: string,
  stream: string,
  command: Command,
): void {
  if (!('bodies' in command) || !command.bodies?.length) return;
  const { kind = 'data', producer } = command as Partial<Extract<Command, { type: 'append' }>>;
  for (const { onAppend } of interceptors) {
    onAppend?.({
      namespace,
      stream,
      bodies: parseBodies(command.bodies.join()),
      kind,
      producer: producer && { ...producer },
    });
  }
}

export function interceptRead(
  interceptors: readonly Interceptor[],
  namespace: string,
  stream: string,
  responses: Observable<ReadResponse>,
): Observable<ReadResponse> {
  return defer(() => {
    const endCall = startCall(interceptors, { namespace, stream, operation: 'read' });
    let failure: unknown;
    return responses.pipe(
      tap(({ batches }) => {
        for (const { onPage } of batches.length > 0 ? interceptors : [])
          onPage?.({ namespace, stream, records: getRecords(batches) });
      }),
      tap({ error: (error: unknown) => (failure = error) }),
      finalize(() => endCall(failure)),
    );
  });
}
