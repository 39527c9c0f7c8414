import { defer, expand, first, map, type Observable } from 'rxjs';
import { hasErrorCode } from '../core/errors.ts';
import type { Store } from './store.ts';
import type { Stream } from './stream.ts';
import type { StreamInfo } from './types.ts';

// A reset of a workflow forks each stream that it owns. Generation 1 is the stream itself.

/** One generation of a stream that a workflow owns. Each workflow reset starts another. */
export interface Generation<T = unknown> {
  /** Counts from 1. */
  readonly generation: number;
  /** Has all the records of this generation, including those that it shares with an earlier one. */
  readonly stream: Stream<T>;
}

export function getGenerationName(name: string, generation: number): string {
  return generation === 1 ? name : `${name}/generation-${generation}`;
}

/** Describes the generations of a stream after the first, in order. */
export async function describeForkedGenerations(store: Store, name: string): Promise<StreamInfo[]> {
  const generations: StreamInfo[] = [];
  for (;;) {
    try {
      generations.push(await store.stream(getGenerationName(name, generations.length + 2)).describe());
    } catch (error) {
      if (hasErrorCode(error, 'STREAM_NOT_FOUND')) return generations;
      throw error;
    }
  }
}

/**
 * Emits the current generation of a stream that a workflow owns, then each one that a reset creates. It never completes.
 *
 * ```ts
 * followGenerations(store, 'chat-1').pipe(switchMap(({ stream }) => stream.values()));
 * ```
 * @param store The store of the workflow's worker.
 * @param name The name that the workflow passes to `getStream`.
 */
export function followGenerations<T = unknown>(store: Store, name: string): Observable<Generation<T>> {
  const toGeneration = (generation: number): Generation<T> => ({
    generation,
    stream: store.stream<T>(getGenerationName(name, generation)),
  });
  return defer(() => describeForkedGenerations(store, name)).pipe(
    map((forks) => toGeneration(forks.length + 1)),
    expand(({ generation }) =>
      store.driver.read(getGenerationName(name, generation + 1), { from: 'now' }).pipe(
        first(({ id }) => id !== undefined),
        map(() => toGeneration(generation + 1)),
      ),
    ),
  );
}
