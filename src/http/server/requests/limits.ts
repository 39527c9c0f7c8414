import { defer, tap, type MonoTypeOperatorFunction } from 'rxjs';
import { estimateByteLength } from '../../../core/byte-length.ts';
import { checkMemory, MemoryBudget } from '../../../core/memory-budget.ts';
import { applyEdits, type IndexedPatch } from '../../../engine/materializer.ts';
import type { RequestLimits } from '../../../plan/limits.ts';
import type { Row } from '../../../plan/request-types.ts';
import type { RemoteRequestOptions } from './options.ts';

/** For a runtime that does not report its heap limit. */
const ASSUMED_HEAP_BYTES = 2 ** 30;
/** The rest of the heap is for the copies that encoding results and checkpoints makes, and for the streams. */
const HEAP_FRACTION = 1 / 4;

export interface ServerLimits {
  /** The limits of each request. */
  readonly limits: RequestLimits;
  /** The budget that all scans of the server share. */
  readonly serverBudget: MemoryBudget;
}

export function createServerLimits({
  limits = {},
  memoryBytes: totalLimit,
}: RemoteRequestOptions): ServerLimits {
  const heapStatistics = globalThis.process?.getBuiltinModule?.('node:v8')?.getHeapStatistics();
  const defaultTotal = Math.floor((heapStatistics?.heap_size_limit || ASSUMED_HEAP_BYTES) * HEAP_FRACTION);
  const total = totalLimit ?? Math.max(defaultTotal, limits.memoryBytes ?? 0);
  const { groups = 100_000, bufferedValues = 5_000_000, memoryBytes = Math.ceil(total / 2) } = limits;
  return {
    limits: { ...limits, groups, bufferedValues, memoryBytes },
    serverBudget: new MemoryBudget(total, undefined, 'server'),
  };
}

/**
 * Fails a scan before a chunk is encoded whose size is above `memoryBytes`. The engine holds a string once, however
 * many cells of the result have it, but JSON repeats it for each.
 */
export function limitChunkSize<Emission extends IndexedPatch>(
  memoryBytes: number,
): MonoTypeOperatorFunction<Emission> {
  return (emissions) =>
    defer(() => {
      let rows: readonly Row[] = [];
      /** An upper bound of the size of `rows`, which are measured only when it passes the limit. */
      let maxByteLength = 0;
      return emissions.pipe(
        tap(({ patch }) => {
          const patchByteLength = estimateByteLength(patch);
          checkMemory(patchByteLength, memoryBytes);
          if (patch.kind === 'append') return;
          rows = applyEdits(rows, patch.edits);
          if ((maxByteLength += patchByteLength) > memoryBytes)
            checkMemory((maxByteLength = estimateByteLength(rows)), memoryBytes);
        }),
      );
    });
}
