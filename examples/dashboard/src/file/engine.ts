import { map, type Observable } from 'rxjs';
import type { Chunk, InferredColumn } from 'rx-tide';
import { workerEngine } from 'rx-tide/worker';
import { toRequest, type Query } from './query';
import type { Source } from './source';

const engine = workerEngine(new Worker(new URL('./engine.worker.ts', import.meta.url), { type: 'module' }));

export interface FileSchema {
  readonly input: Source['input'];
  readonly columns: readonly InferredColumn[];
}

/** A chunk with its source and query, so that a stale one keeps its own labels. */
export interface QueryResult {
  readonly chunk: Chunk;
  readonly source: Source;
  readonly query: Query;
  readonly seconds: number;
}

/** Emits the columns of the first rows, and again when a later row adds a column. */
export function readSchema({ input, read }: Source): Observable<FileSchema> {
  return engine.inferColumns(input, { read }).pipe(map((columns) => ({ input, columns })));
}

/** Emits the running result of `query`, without its first `offset` groups. */
export function runQuery(source: Source, query: Query, offset = 0): Observable<QueryResult> {
  const startTime = performance.now();
  return engine
    .processStream(source.input, { ...toRequest(query), offset }, { read: source.read })
    .pipe(map((chunk) => ({ chunk, source, query, seconds: (performance.now() - startTime) / 1000 })));
}
