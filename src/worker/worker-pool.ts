import { finalize, type Observable } from 'rxjs';
import { deriveResults, describeSource } from '../core/source.ts';
import type { WorkerConnection } from './worker-connection.ts';

/** Assigns each scan to one of several workers. */
export class WorkerPool {
  private readonly connections: readonly WorkerConnection[];
  private readonly scanCounts: number[];
  /** By input: the index of the worker that read it last, and so has its cached columns. */
  private readonly lastIndexes = new WeakMap<object, number>();

  constructor(connections: readonly WorkerConnection[]) {
    this.connections = connections;
    this.scanCounts = connections.map(() => 0);
  }

  /** Runs each subscription on the worker that has the fewest scans at that time. */
  runScan(
    input: object,
    createScan: (connection: WorkerConnection) => Observable<unknown>,
  ): Observable<unknown> {
    const { scanCounts, lastIndexes } = this;
    const scans = this.connections.map((connection) => describeSource(createScan(connection)));
    return deriveResults({ pausable: true }, (paused) => {
      const minCount = Math.min(...scanCounts);
      const lastIndex = lastIndexes.get(input) ?? -1;
      // The search starts at the end, because the first worker also has the tables.
      const index = scanCounts[lastIndex] === minCount ? lastIndex : scanCounts.lastIndexOf(minCount);
      const emissions = scans[index]!.open({ paused });
      lastIndexes.set(input, index);
      scanCounts[index]!++;
      return emissions.pipe(finalize(() => scanCounts[index]!--));
    });
  }
}
