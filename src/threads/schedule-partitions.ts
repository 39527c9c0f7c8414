import type { Subscription } from 'rxjs';
import type { Run } from '../engine/run.ts';
import type { Partition } from './partitions.ts';
import type { PartitionScanner } from './worker-thread.ts';

/** Limits the partitions that are scanned but not yet merged, which bounds memory and applies backpressure. */
const MAX_PENDING_PER_SCANNER = 3;

/**
 * Assigns each partition to the next idle scanner, and yields the results in file order. It ends before the first
 * partition that fails.
 */
export async function* schedulePartitions(
  partitions: readonly Partition[],
  scanners: readonly PartitionScanner[],
  subscription: Subscription,
): AsyncGenerator<Run[]> {
  const idleScanners = [...scanners];
  const pendingResults: Promise<Run[] | undefined>[] = [];
  let nextIndex = 0;
  let hasFailed = false;

  async function runScanner(scan: PartitionScanner, partition: Partition): Promise<Run[] | undefined> {
    const runs = await scan(partition).catch(() => undefined);
    hasFailed ||= !runs;
    idleScanners.push(scan);
    assignPartitions();
    return runs;
  }

  function assignPartitions(): void {
    while (!hasFailed && !subscription.closed && nextIndex < partitions.length) {
      if (pendingResults.length >= MAX_PENDING_PER_SCANNER * scanners.length) return;
      const scan = idleScanners.shift();
      if (!scan) return;
      pendingResults.push(runScanner(scan, partitions[nextIndex++]!));
    }
  }

  for (assignPartitions(); pendingResults.length > 0; assignPartitions()) {
    const runs = await pendingResults.shift();
    if (!runs) return;
    yield runs;
  }
}
