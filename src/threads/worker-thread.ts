import { Worker, type MessagePort } from 'node:worker_threads';
import { catchError, concatMap, defer, fromEvent, map, of, type Subscription } from 'rxjs';
import type { Run } from '../engine/run.ts';
import { deserializeRun, serializeRun, type SavedRun } from '../engine/state.ts';
import { planRequest, type Plan } from '../plan/plan.ts';
import type { Partition, PartitionedFile } from './partitions.ts';
import { createRun, scanPartition } from './scan-partition.ts';

/** Scans a partition. It resolves with a run for each plan, or with undefined if the scan failed. */
export type PartitionScanner = (partition: Partition) => Promise<Run[] | undefined>;

export interface WorkerJob {
  readonly file: PartitionedFile;
  readonly plans: readonly Pick<Plan, 'canonical' | 'limits' | 'groupKeyFields'>[];
}

/** V8 frees a read buffer when it collects the young generation, which it does more rarely the larger that grows. */
const RESOURCE_LIMITS = { maxYoungGenerationSizeMb: 6 };

/**
 * The script is in `cli` because the build bundles that directory, and a bundle loads several times faster than its
 * modules. The path is the same from this directory and from that bundle.
 */
const getWorkerUrl = (): URL =>
  new URL(`../cli/partition-worker.${import.meta.url.endsWith('.ts') ? 'ts' : 'js'}`, import.meta.url);

/** Starts a thread that scans partitions in the order of the calls, until `subscription` closes. */
export function startWorker(
  file: PartitionedFile,
  plans: readonly Plan[],
  subscription: Subscription,
): PartitionScanner {
  const workerData: WorkerJob = {
    file,
    plans: plans.map(({ canonical, limits, groupKeyFields }) => ({ canonical, limits, groupKeyFields })),
  };
  // Flags of the main thread, such as --input-type, can prevent a worker from starting.
  const worker = new Worker(getWorkerUrl(), { workerData, execArgv: [], resourceLimits: RESOURCE_LIMITS });
  subscription.add(() => void worker.terminate());
  const pendingReplies: ((states: SavedRun[] | undefined) => void)[] = [];
  let hasExited = false;
  worker.on('message', (states: SavedRun[] | undefined) => pendingReplies.shift()!(states));
  worker.on('error', warnOfWorkerFailure);
  worker.on('exit', () => {
    hasExited = true;
    for (const resolve of pendingReplies.splice(0)) resolve(undefined);
  });

  return async (partition) => {
    if (hasExited) return undefined;
    worker.postMessage(partition);
    const states = await new Promise<SavedRun[] | undefined>((resolve) => pendingReplies.push(resolve));
    return states?.map((state, index) => {
      const run = createRun(plans[index]!);
      deserializeRun(run, state);
      return run;
    });
  };
}

function warnOfWorkerFailure({ message }: Error): void {
  process.emitWarning(`A worker thread failed, so the scan continues on one thread: ${message}`, 'rx-tide');
}

/** The worker's end of `startWorker`. It replies to each partition with the states of its runs. */
export function servePartitions(port: MessagePort, job: WorkerJob): void {
  const plans = job.plans.map(({ canonical, limits, groupKeyFields }) => ({
    ...planRequest(canonical, { limits }),
    groupKeyFields,
  }));
  fromEvent(port, 'message', (event: MessageEvent<Partition>) => event.data)
    .pipe(
      concatMap((partition) =>
        defer(() => scanPartition(job.file, partition, plans)).pipe(
          map((runs) => runs.map((run) => serializeRun(run, undefined))),
          catchError(() => of(undefined)),
        ),
      ),
    )
    .subscribe((states) => port.postMessage(states));
}
