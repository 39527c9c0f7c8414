import {
  combineLatest,
  concatWith,
  defer,
  filter,
  finalize,
  map,
  NEVER,
  race,
  ReplaySubject,
  share,
  takeUntil,
  takeWhile,
  timer,
  type Observable,
} from 'rxjs';
import type { PauseSignal } from '../../../core/backpressure.ts';
import { createMaterializer } from '../../../engine/materializer.ts';
import type { Chunk, ChunkPatch } from '../../../plan/result-types.ts';
import type { ServerEvent } from '../../client/wire.ts';

/** A scan outlives its last subscriber by this long, since pages reload and connections are renewed. */
const LINGER_MS = 5000;

/** One result of a scan. Each of its two events is serialized at most once, for any number of subscribers. */
interface Revision {
  readonly chunk: Chunk;
  readonly patch: ChunkPatch;
  chunkEvent?: ServerEvent;
  patchEvent?: ServerEvent;
}

/** One run of a request whose latest chunk is its complete result, multicast to any number of subscribers. */
export class SharedScan {
  subscriberCount = 0;
  readonly columns: readonly string[] | undefined;
  /** Emits when the scan ends, for any reason. */
  readonly closed = new ReplaySubject<void>(1);
  private readonly revisions: Observable<Revision>;

  constructor(patches: Observable<ChunkPatch>, columns: readonly string[] | undefined) {
    const materialize = createMaterializer();
    this.columns = columns;
    this.revisions = patches.pipe(
      map((patch): Revision => ({ patch, chunk: materialize(patch) })),
      takeUntil(this.closed),
      finalize(() => this.close()),
      // Only a stop completes a subscriber. When the server drains, the connection asks its client to reconnect.
      concatWith(NEVER),
      share({
        connector: () => new ReplaySubject(1),
        resetOnRefCountZero: () => race(this.closed, timer(LINGER_MS)),
      }),
    );
  }

  /** A paused subscriber never delays the scan: it misses patches, and then receives the latest complete chunk. */
  observeEvents(paused: PauseSignal): Observable<ServerEvent> {
    return defer(() => {
      let lastSequence = NaN;
      this.subscriberCount++;
      return combineLatest([paused, this.revisions], (_, revision) => revision).pipe(
        filter(({ chunk }) => !paused.value && chunk.sequence !== lastSequence),
        takeWhile(({ chunk }) => !chunk.stop, true),
        map((revision) => {
          const { chunk, patch } = revision;
          const canPatch = chunk.kind === 'snapshot' && chunk.sequence === lastSequence + 1;
          lastSequence = chunk.sequence;
          return canPatch
            ? (revision.patchEvent ??= { event: 'patch', data: JSON.stringify(patch) })
            : (revision.chunkEvent ??= { event: 'chunk', data: JSON.stringify(chunk) });
        }),
        finalize(() => this.subscriberCount--),
      );
    });
  }

  close(): void {
    this.closed.next();
    this.closed.complete();
  }
}
