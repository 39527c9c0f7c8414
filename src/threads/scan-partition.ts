import { asyncScheduler, endWith, ignoreElements, tap, type Observable } from 'rxjs';
import { getCell } from '../core/columns.ts';
import type { BatchPage } from '../core/record-batch.ts';
import type { OpenOptions, SourceDescriptor } from '../core/source.ts';
import { Executor } from '../engine/executor.ts';
import { Run } from '../engine/run.ts';
import { scanSource } from '../engine/shared-scan.ts';
import type { Plan } from '../plan/plan.ts';
import { createPartitionSource, type Origin, type Partition, type PartitionedFile } from './partitions.ts';

export const createRun = (plan: Plan): Run => new Run(new Executor(plan, asyncScheduler));

/** The CSV reader rejects the group keys `3.1` and `3.10` in one file, which only a sequential read can check. */
function rejectFractionalKeys(source: SourceDescriptor<unknown>): SourceDescriptor<unknown> {
  function checkKeys({ batch }: BatchPage, groupKeys: readonly string[] = []): void {
    for (const name of groupKeys) {
      const column = batch?.getColumn?.(name);
      if (column?.type !== 'float64' && column?.type !== 'mixed') continue;
      for (let row = 0; row < batch!.rowCount; row++) {
        const key = getCell(column, row);
        if (typeof key === 'number' && Math.abs(key - Math.trunc(key)) > 0)
          throw new Error(`The group key "${name}" has the fraction ${key}.`);
      }
    }
  }
  const open = (options: OpenOptions): Observable<unknown> =>
    source.open(options).pipe(tap((page) => checkKeys(page as BatchPage, options.groupKeys)));
  return { ...source, open };
}

/** Scans one partition on the current thread, and emits a stopped run for each of `plans`. */
export function scanPartition(
  file: PartitionedFile,
  partition: Partition,
  plans: readonly Plan[],
  origin?: Origin,
): Observable<Run[]> {
  const source = createPartitionSource(file, partition, origin);
  const runs = plans.map(createRun);
  return scanSource(file.dialect ? rejectFractionalKeys(source) : source, runs, {
    every: Infinity,
    scheduler: asyncScheduler,
    paused: undefined,
    savesState: false,
    getIdentity: () => undefined,
    serverBudget: undefined,
    isPartition: true,
  }).pipe(ignoreElements(), endWith(runs));
}
