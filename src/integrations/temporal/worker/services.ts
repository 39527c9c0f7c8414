import { setTimeout as sleep } from 'node:timers/promises';
import type { Client } from '@temporalio/client';
import { Runtime, type InjectedSinks } from '@temporalio/worker';
import { defer, lastValueFrom, retry, takeUntil, throwError, timer } from 'rxjs';
import { getMonotonicTime } from '../../../core/clock.ts';
import { fromAbortSignal } from '../../../core/signal.ts';
import { MAX_TIMER_MS } from '../../../core/timer.ts';
import type { Component } from '../../../requests/index.ts';
import type { Store } from '../../../stores/index.ts';
import type { StreamSinks } from '../workflow/protocol.ts';
import { isRetryable } from './attempts.ts';
import { BackgroundActivities } from './background-activities.ts';
import { workerContexts } from './context.ts';
import type { Functions } from './functions.ts';
import { LEASE_INTERVAL_MS, Leases } from './leases.ts';
import { claimLatestGeneration } from './owned-streams.ts';
import { closeOrphanedStreams } from './owners.ts';
import { PageThrottle } from './page-throttle.ts';
import { Reconciler } from './reconciler.ts';
import { TaskUsage } from './task-usage.ts';

/** The options of `StreamsPlugin`. */
export interface StreamsPluginOptions {
  /** The store of the streams. Every worker of a task queue needs the same one. */
  readonly store: Store;
  /** The functions that workflows reference through `proxyFunctions`. They must be synchronous and pure. */
  readonly functions?: Functions | undefined;
  /** Custom aggregators for the requests of `process`. */
  readonly components?: readonly Component[] | undefined;
  /** Where a replay finds the records of `take` and `filter`. Default: `'history'`. */
  readonly replayFrom?: 'history' | 'store' | undefined;
  /** How long a pin is retained after its run, in milliseconds, for queries and resets. Default: one day. */
  readonly pinGrace?: number | undefined;
  /**
   * The interval between this worker's checks of pins, in milliseconds. Default: 5 minutes. `Infinity` disables
   * them.
   */
  readonly reconcileEvery?: number | undefined;
  /** Permits a store without a `codec` on a worker that has payload codecs. Default: `false`. */
  readonly allowUnencodedStore?: boolean | undefined;
}

const OWNER_CHECK_INTERVAL_MS = 2000;
/** How long a workflow task waits for the claim of a stream, which then continues in the background. */
const MAX_CLAIM_WAIT_MS = 250;
const WARNING_INTERVAL_MS = 60_000;
const SHUTDOWN_TIMEOUT_MS = 10_000;

/** Starts what a worker runs besides its activities. Returns the function that stops it. */
export function startWorkerServices(
  client: Client,
  taskQueue: string,
  sink: InjectedSinks<StreamSinks>['rxTide'],
  options: StreamsPluginOptions,
): () => Promise<void> {
  const { store, functions = {}, components, replayFrom = 'history' } = options;
  const { pinGrace = 86_400_000, reconcileEvery = 300_000 } = options;
  const controller = new AbortController();
  const { signal } = controller;

  /** An outage fails every iteration of a loop, so each message is logged at most once a minute. */
  function createWarning(message: string): (error: unknown) => void {
    let lastTime = -Infinity;
    return (error) => {
      if (signal.aborted || getMonotonicTime() - lastTime < WARNING_INTERVAL_MS) return;
      lastTime = getMonotonicTime();
      Runtime.instance().logger.warn(`rx-tide ${message}`, { error });
    };
  }

  /** The loop is not awaited at shutdown, so that a store outage cannot delay it. */
  function repeat(interval: number, task: () => Promise<void>, onError: (error: unknown) => void): void {
    const runLoop = async (): Promise<void> => {
      while (interval < Infinity) {
        await task().catch(onError);
        await sleep(Math.min(interval, MAX_TIMER_MS), undefined, { signal });
      }
    };
    client.withAbortSignal(signal, runLoop).catch(onError);
  }

  const onPinError = createWarning('retained pins that it could not check');
  const onOwnerError = createWarning('could not check the owners of streams');
  const onLeaseError = createWarning(
    'could not update or recover waiting reads, so a failover can take 30 seconds',
  );
  const reconciler = new Reconciler(store, client, pinGrace, onPinError);
  const background = new BackgroundActivities(client, new Leases(store, client, taskQueue), onLeaseError);
  const pageThrottle = new PageThrottle();
  const taskUsage = new TaskUsage();
  workerContexts.set(client, {
    store,
    functions,
    components,
    replayFrom,
    background,
    pageThrottle,
    taskUsage,
  });

  const onClaimError = createWarning('could not register the owner of a stream');
  sink.claimStream.fn = async (info, target) => {
    const claim = defer(() => claimLatestGeneration(store, client, info, target)).pipe(
      retry({
        delay: (error: unknown) =>
          isRetryable(error) ? timer(OWNER_CHECK_INTERVAL_MS) : throwError(() => error),
      }),
      takeUntil(fromAbortSignal(signal)),
    );
    await Promise.race([
      lastValueFrom(claim, { defaultValue: undefined }).catch(onClaimError),
      sleep(MAX_CLAIM_WAIT_MS),
    ]);
  };

  repeat(reconcileEvery, () => reconciler.sweep(signal), onPinError);
  repeat(OWNER_CHECK_INTERVAL_MS, () => closeOrphanedStreams(store, client, onOwnerError), onOwnerError);
  repeat(LEASE_INTERVAL_MS, () => background.recover(), onLeaseError);
  const renewal = setInterval(() => background.renew(), LEASE_INTERVAL_MS);

  return async () => {
    clearInterval(renewal);
    pageThrottle.close();
    await client.withDeadline(Date.now() + SHUTDOWN_TIMEOUT_MS, () => background.close()).catch(onLeaseError);
    controller.abort();
  };
}
