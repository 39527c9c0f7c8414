import { CompleteAsyncError, Context } from '@temporalio/activity';
import { ActivityCompletionError, type Client } from '@temporalio/client';
import { from, lastValueFrom, mergeMap } from 'rxjs';
import { getMonotonicTime } from '../../../core/clock.ts';
import { retryAsync } from '../../../core/retry.ts';
import { HEARTBEAT_TIMEOUT_MS } from '../workflow/protocol.ts';
import { createRetryFailure, isNotFound, toActivityError } from './attempts.ts';
import type { LeasedActivity, LeaseRecord, Leases } from './leases.ts';

const RETRY_CONCURRENCY = 16;
/** An attempt ends itself this long before the server would time it out, so that the next one starts at once. */
const TIMEOUT_MARGIN_MS = 10_000;

interface RunningActivity {
  readonly lease: LeasedActivity;
  readonly controller: AbortController;
  readonly heartbeatInterval: number;
  readonly deadline: number;
  heartbeatTime: number;
}

/** Runs activities that are completed asynchronously, and so occupy no activity slot of their worker. */
export class BackgroundActivities {
  readonly #activities = new Set<RunningActivity>();
  readonly #client: Client;
  readonly #leases: Leases;
  readonly #onError: (error: unknown) => void;

  constructor(client: Client, leases: Leases, onError: (error: unknown) => void) {
    this.#client = client;
    this.#leases = leases;
    this.#onError = onError;
  }

  /**
   * Continues the current activity in the background.
   * @param heartbeatInterval Bounds how long `run` continues after a cancellation or the end of its workflow.
   * @throws `CompleteAsyncError`, always, which releases the slot.
   */
  detach(heartbeatInterval: number, run: (signal: AbortSignal) => Promise<unknown>): never {
    const { taskToken, workflowExecution, startToCloseTimeoutMs } = Context.current().info;
    const now = getMonotonicTime();
    const activity = {
      lease: { token: taskToken.toBase64(), ...workflowExecution! },
      controller: new AbortController(),
      heartbeatInterval,
      // Spreads the heartbeats of activities that start together.
      heartbeatTime: now + heartbeatInterval * (0.5 + Math.random() / 2),
      deadline: now + startToCloseTimeoutMs - TIMEOUT_MARGIN_MS,
    };
    void this.#run(activity, run);
    throw new CompleteAsyncError();
  }

  /** Renews the worker's lease, and sends the heartbeats that are due. */
  renew(): void {
    if (this.#activities.size > 0) this.#log({});
    const now = getMonotonicTime();
    for (const activity of this.#activities) {
      if (now >= activity.deadline) this.#abortAndRetry([activity]).catch(this.#onError);
      else if (now >= activity.heartbeatTime) {
        activity.heartbeatTime = now + activity.heartbeatInterval;
        void this.#sendHeartbeat(activity);
      }
    }
  }

  /** Makes Temporal retry the activities of workers that have died. */
  recover(): Promise<void> {
    const { workflowService, options } = this.#client;
    return this.#leases.recoverExpired((leases) =>
      this.#requestRetries(leases, ({ workflowId, runId }) =>
        // The run's next workflow task would otherwise wait in the dead worker's sticky queue.
        workflowService.resetStickyTaskQueue({
          namespace: options.namespace,
          execution: { workflowId, runId },
        }),
      ),
    );
  }

  /** Aborts every activity, and makes Temporal retry it on another worker. */
  close(): Promise<void> {
    return this.#abortAndRetry([...this.#activities]);
  }

  async #run(activity: RunningActivity, run: (signal: AbortSignal) => Promise<unknown>): Promise<void> {
    const { taskToken, workflowExecution, activityId, namespace } = Context.current().info;
    const { workflowId } = workflowExecution!;
    const options = {
      serializationContext: { type: 'activity', namespace, workflowId, activityId, isLocal: false },
    } as const;
    const { signal } = activity.controller;
    const completion = this.#client.activity;
    this.#activities.add(activity);
    this.#log({ started: activity.lease });
    const respond = await run(signal).then(
      (result) => () => completion.complete(taskToken, result, options),
      (error: unknown) => () => completion.fail(taskToken, toActivityError(error), options),
    );
    if (signal.aborted) return;
    const shouldRetry = (error: unknown): boolean => error instanceof ActivityCompletionError;
    await retryAsync(respond, { shouldRetry, signal, timeout: HEARTBEAT_TIMEOUT_MS }).catch(
      (error: unknown) => {
        if (!isNotFound(error)) this.#onError(error);
      },
    );
    this.#remove(activity);
  }

  async #sendHeartbeat(activity: RunningActivity): Promise<void> {
    this.#log({ started: activity.lease });
    const taskToken = Uint8Array.fromBase64(activity.lease.token);
    const { workflowService, options } = this.#client;
    try {
      const { cancelRequested, activityPaused, activityReset } =
        await workflowService.recordActivityTaskHeartbeat({
          namespace: options.namespace,
          taskToken,
        });
      if (cancelRequested) {
        this.#remove(activity);
        await this.#client.activity.reportCancellation(taskToken);
      } else if (activityPaused || activityReset) await this.#abortAndRetry([activity]);
    } catch (error) {
      if (isNotFound(error)) this.#remove(activity);
      else this.#onError(error);
    }
  }

  async #abortAndRetry(activities: RunningActivity[]): Promise<void> {
    for (const activity of activities) this.#abort(activity);
    // They stay in the lease, so that another worker requests the retries if these requests fail.
    await this.#requestRetries(activities.map(({ lease }) => lease));
  }

  async #requestRetries(
    leases: LeasedActivity[],
    prepare?: (lease: LeasedActivity) => Promise<unknown>,
  ): Promise<void> {
    const requestRetry = async (lease: LeasedActivity): Promise<void> => {
      try {
        await prepare?.(lease);
        const failure = createRetryFailure('The worker of this attempt stopped running it.');
        await this.#client.activity.fail(Uint8Array.fromBase64(lease.token), failure);
      } catch (error) {
        if (!isNotFound(error)) throw error;
      }
    };
    await lastValueFrom(from(leases).pipe(mergeMap(requestRetry, RETRY_CONCURRENCY)), {
      defaultValue: undefined,
    });
  }

  #abort(activity: RunningActivity): boolean {
    activity.controller.abort();
    return this.#activities.delete(activity);
  }

  #remove(activity: RunningActivity): void {
    if (this.#abort(activity)) this.#log({ ended: activity.lease.token });
  }

  /** A failure only delays a failover until the heartbeat timeout. */
  #log(record: LeaseRecord): void {
    this.#leases.append(record).catch(this.#onError);
  }
}
