import { activityInfo, Context } from '@temporalio/activity';
import { getAppenderArguments, type Activities } from '../workflow/protocol.ts';
import { createRetryFailure, toActivityError } from './attempts.ts';
import { encodeClaimCheck, loadRecords } from './claim-checks.ts';
import { workerContexts, type WorkerContext } from './context.ts';
import { hashString } from './metadata.ts';
import { closeTarget, resolveTarget } from './owned-streams.ts';
import { readPage, waitForPage } from './pages.ts';
import { readInBackground, readLocally } from './read.ts';
import { publishStages } from './staging.ts';

/** A heartbeat is how an activity learns of its cancellation, so the interval depends on what it does meanwhile. */
const HEARTBEAT_INTERVALS = { wait: 20_000, read: 10_000, liveRead: 1000 };

/** Runs an activity with its worker's context. Validation errors are non-retryable; other failures are retried. */
async function runActivity<Output>(
  run: (context: WorkerContext, signal: AbortSignal) => Promise<Output>,
): Promise<Output> {
  const { client, cancellationSignal } = Context.current();
  try {
    return await run(workerContexts.get(client)!, cancellationSignal);
  } catch (error) {
    // Only a cancellation that the workflow requested is reported as a cancellation.
    if (cancellationSignal.aborted && !Context.current().cancellationDetails?.cancelRequested) {
      throw createRetryFailure('The attempt was interrupted.');
    }
    throw toActivityError(error);
  }
}

async function runInBackground(
  heartbeatInterval: number,
  run: (context: WorkerContext, signal: AbortSignal) => Promise<unknown>,
): Promise<never> {
  const context = workerContexts.get(Context.current().client)!;
  return context.background.detach(heartbeatInterval, (signal) => run(context, signal));
}

export const activities: Activities = {
  rxTideRead: (input, history) =>
    runActivity((context, signal) => readLocally(context, input, history, signal)),
  rxTideAwaitRead: (input) =>
    runInBackground(
      HEARTBEAT_INTERVALS[getAppenderArguments(input).some(({ live }) => live) ? 'liveRead' : 'read'],
      (context, signal) => readInBackground(context, input, signal),
    ),
  rxTideLoad: (claimCheck) =>
    runActivity(async ({ store }) => encodeClaimCheck(claimCheck, await loadRecords(store, claimCheck))),
  rxTidePage: (input, history) => runActivity((context, signal) => readPage(context, input, history, signal)),
  rxTideWait: (input) =>
    runInBackground(HEARTBEAT_INTERVALS.wait, (context, signal) => waitForPage(context, input, signal)),
  rxTideCommit: async () => {},
  rxTideStage: ({ stream: target, bodies, kind }) =>
    runActivity(async ({ store }) => {
      const jsonBodies = bodies.map((body) => JSON.stringify(body));
      // The key depends on the call and its content, so a workflow task that fails repeatedly stages once, and no
      // attempt can alter the stage of another.
      const { workflowExecution, activityId } = activityInfo();
      const key = hashString(JSON.stringify([workflowExecution!.runId, activityId, kind, jsonBodies]));
      const stream = await resolveTarget(store, target);
      await store.driver.run(stream, { type: 'stage', key, bodies: jsonBodies, kind });
      return { stream, key };
    }),
  rxTidePublish: (staged) => runActivity(({ store }) => publishStages(store, staged)),
  rxTideClose: (target) => runActivity(({ store }) => closeTarget(store, target)),
};
