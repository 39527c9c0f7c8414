import { CancellationScope } from '@temporalio/workflow';
import { checkJson } from '../../../core/canonical.ts';
import { stringValidator, checkArgument, checkOptions } from '../../../core/options.ts';
import { SerialQueue } from '../../../core/serial-queue.ts';
import type { Appended } from '../../../stores/index.ts';
import { callActivity, callLocal, checkHistoryUsage } from './calls.ts';
import { runValidation } from './failures.ts';
import type { Staged, Target } from './protocol.ts';

/** The options of `WorkflowStream.append`. */
export interface WorkflowAppendOptions {
  /** Default: `'data'`. */
  readonly kind?: string | undefined;
}

/** Activities can run in any order, so the writes to each stream are serialized. */
const queues = new Map<string, SerialQueue>();

async function enqueueWrite<Result>(stream: string, write: () => Promise<Result>): Promise<Result> {
  return await queues.getOrInsertComputed(stream, () => new SerialQueue()).run(write);
}

/** Cancellation does not stop it, or the workflow could not know whether the records were written. */
export function publish(staged: readonly Staged[]): Promise<Appended> {
  return CancellationScope.nonCancellable(() => callActivity('rxTidePublish', staged));
}

export async function append(
  stream: Target,
  bodies: readonly unknown[],
  options: WorkflowAppendOptions,
): Promise<Appended> {
  runValidation(() => {
    checkArgument('append', 'the bodies', bodies, ['an array', Array.isArray]);
    checkOptions('append', options, { kind: stringValidator });
    checkJson(bodies, 'bodies');
  });
  // Copied now, since the workflow may change its array while this write is queued.
  const input = { stream, bodies: JSON.parse(JSON.stringify(bodies)) as unknown[], kind: options.kind };
  return enqueueWrite(stream.name, async () => publish([await callLocal('rxTideStage', input)]));
}

export function close(stream: Target): Promise<void> {
  return enqueueWrite(stream.name, () => {
    checkHistoryUsage();
    return callActivity('rxTideClose', stream);
  });
}
