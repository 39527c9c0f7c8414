import { activityInfo } from '@temporalio/activity';
import { LRUCache } from 'lru-cache';
import { getMonotonicTime } from '../../../core/clock.ts';
import { createHistoryLimitError } from '../workflow/failures.ts';
import type { HistoryUsage } from '../workflow/protocol.ts';

/** How long one read may hold its workflow task open before it is deferred to a regular Activity. */
export const LOCAL_READ_MS = 250;
/** The same while many workflows read at once, so that they do not occupy the worker's workflow task slots. */
const CONTENDED_LOCAL_READ_MS = 25;
/** A quarter of a default worker's workflow task slots. */
const MAX_UNCONTENDED_TASKS = 10;
/** A task that has been open this long ends before its next call, which bounds the delay of signals and queries. */
const MAX_TASK_MS = 150;
/** The markers of a task share one gRPC message of at most 4 MB. */
const MAX_TASK_BYTES = 2 * 2 ** 20;
/** The server terminates a workflow whose History exceeds 50 MiB. */
const MAX_HISTORY_BYTES = 48 * 2 ** 20;

export interface WorkflowTask {
  readonly history: HistoryUsage;
  readonly startTime: number;
  /** The size of the results of its calls. */
  byteLength: number;
  activeCallCount: number;
}

/** Measures the time and bytes that Local Activities add to each workflow task of one worker. */
export class TaskUsage {
  readonly #tasks = new LRUCache<string, WorkflowTask>({ max: 1000 });
  #activeTaskCount = 0;

  /** Runs a Local Activity. `run` receives its workflow task, and how many milliseconds it may wait. */
  async track<Result>(
    history: HistoryUsage,
    run: (task: WorkflowTask, maxWait: number) => Promise<Result>,
  ): Promise<Result> {
    const key = `${activityInfo().workflowExecution!.runId}/${history.length}`;
    const task = this.#tasks.get(key) ?? {
      history,
      startTime: getMonotonicTime(),
      byteLength: 0,
      activeCallCount: 0,
    };
    this.#tasks.set(key, task);
    if (task.activeCallCount++ === 0) this.#activeTaskCount++;
    try {
      return await run(
        task,
        this.#activeTaskCount > MAX_UNCONTENDED_TASKS ? CONTENDED_LOCAL_READ_MS : LOCAL_READ_MS,
      );
    } finally {
      if (--task.activeCallCount === 0) this.#activeTaskCount--;
    }
  }
}

/**
 * Counts a result against its task, and returns whether it fits in a marker of that task.
 * @throws `LIMIT_EXCEEDED` if it does not fit in History.
 */
export function reserveResultBytes(task: WorkflowTask, byteLength: number): boolean {
  if (task.history.size + task.byteLength + byteLength > MAX_HISTORY_BYTES) {
    throw createHistoryLimitError(task.history);
  }
  task.byteLength += byteLength;
  return task.byteLength <= MAX_TASK_BYTES;
}

/** Returns the `endsTask` of a marker. The byte threshold leaves capacity for one more result of the maximum size. */
export function shouldEndTask(task: WorkflowTask): true | undefined {
  return (
    getMonotonicTime() - task.startTime >= MAX_TASK_MS || task.byteLength > MAX_TASK_BYTES / 2 || undefined
  );
}
