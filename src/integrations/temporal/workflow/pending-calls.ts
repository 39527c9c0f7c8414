// When a Local Activity returns just as its workflow ends, as in a race of two reads, the SDK puts the marker after
// the closing command and the server rejects every attempt of the task. So a workflow cancels its pending calls
// before it ends.
import { CancellationScope } from '@temporalio/workflow';

const pendingCalls = new Map<CancellationScope, Promise<unknown>>();
let isEnding = false;

/** Runs a Local Activity. The promise never settles once the workflow has ended. */
export async function trackPendingCall<Result>(call: () => Promise<Result>): Promise<Result> {
  if (!isEnding) {
    const scope = new CancellationScope();
    const result = scope.run(call);
    const settled = Promise.allSettled([result]);
    pendingCalls.set(scope, settled);
    await settled;
    pendingCalls.delete(scope);
    if (!isEnding) return result;
  }
  return new Promise(() => {});
}

export function cancelPendingCalls(): Promise<unknown> {
  isEnding = true;
  for (const scope of pendingCalls.keys()) scope.cancel();
  return Promise.all(pendingCalls.values());
}
