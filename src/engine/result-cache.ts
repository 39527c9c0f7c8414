import { catchError, concat, concatMap, defer, EMPTY, forkJoin, from, map, of, type Observable } from 'rxjs';
import type { Cache } from '../core/cache.ts';
import { canonicalHash, checkJson } from '../core/canonical.ts';
import { getPlanHash, type Plan } from '../plan/plan.ts';
import type { Row } from '../plan/request-types.ts';
import type { Chunk, ChunkPatch } from '../plan/result-types.ts';
import { applyEdits } from './materializer.ts';
import type { Emission } from './shared-scan.ts';

/** Raise it when the same request over the same content would give another result. */
export const ENGINE_VERSION = 3;
/** An `append` result with more rows is not cached, since it would have to be buffered. */
const MAX_CACHED_ROWS = 100_000;

/** A stored format. `total` is the number of input rows. */
interface CacheEntry {
  readonly chunk: Chunk;
  readonly total: number;
}

/** Emits the result of `work`, or undefined if it fails: a cache error is a miss. A synchronous cache keeps a run synchronous. */
export function ignoreFailure<T>(work: () => T | Promise<T>): Observable<T | undefined> {
  return defer(() => {
    const result = work();
    return result instanceof Promise ? from(result) : of(result);
  }).pipe(catchError(() => of(undefined)));
}

/** Emits what `decode` returns for the JSON at `key`, or undefined if the entry is absent or invalid. */
export function readEntry<T>(
  cache: Cache,
  key: string | undefined,
  decode: (entry: unknown) => T,
): Observable<T | undefined> {
  return ignoreFailure(() => key && cache.get(key)).pipe(
    concatMap((json) => ignoreFailure(() => (json ? decode(JSON.parse(json)) : undefined))),
  );
}

export function createCacheKey(tag: string, plan: Plan, identity: string, version = ENGINE_VERSION): string {
  return canonicalHash(tag, [version, getPlanHash(plan), plan.customComponents, identity]);
}

function pickFields<Value>(
  record: Readonly<Record<string, Value>>,
  names: readonly string[],
): Record<string, Value> {
  return Object.fromEntries(
    names.filter((name) => Object.hasOwn(record, name)).map((name) => [name, record[name]!]),
  );
}

/** A request's hash ignores key order, so a cached chunk may have its columns in another order than `plan`. */
function toPatch({ rows, ...chunk }: Chunk, plan: Plan): ChunkPatch {
  const { columns, declaredAttributes: attributes } = plan;
  const { components } = chunk;
  const getNames = (calls: readonly { readonly name: string }[]): string[] => calls.map(({ name }) => name);
  const reorderRow = (row: Row): Row =>
    pickFields(
      row,
      columns ?? [...Object.keys(row).filter((name) => !attributes.includes(name)), ...attributes],
    );
  return {
    ...chunk,
    edits: columns || attributes.length > 1 ? rows.map(reorderRow) : rows.slice(),
    ...(components && {
      components: { ...components, aggregate: pickFields(components.aggregate, getNames(plan.aggregates)) },
    }),
    overlays: pickFields(chunk.overlays!, getNames(plan.overlays)),
    returned: { ...chunk.returned!, columns: columns ?? null },
  };
}

/** Returns `rows` and a copy of `edits`, which the subscriber may modify, or undefined if they are not JSON. */
function appendCopies(rows: readonly Row[], edits: ChunkPatch['edits']): Row[] | undefined {
  try {
    checkJson(edits, 'rows');
    return rows.concat(JSON.parse(JSON.stringify(edits)) as Row[]);
  } catch {
    return undefined;
  }
}

/** Emits the cached result of each plan that has one, scans for the others, and caches those that end in `Done`. */
export function scanWithCache(
  cache: Cache,
  identity: string,
  savesState: boolean,
  plans: readonly Plan[],
  scan: (plans: readonly Plan[]) => Observable<Emission>,
): Observable<Emission> {
  const keys = plans.map((plan) =>
    plan.window ? undefined : createCacheKey(savesState ? 'state' : 'result', plan, identity),
  );
  /** By plan: its rows so far, or undefined if they will not be cached. */
  const resultRows = keys.map((key): readonly Row[] | undefined => (key === undefined ? undefined : []));

  function readResult(plan: Plan, index: number): Observable<Emission | undefined> {
    return readEntry(cache, keys[index], (entry) => {
      const { chunk, total } = entry as CacheEntry;
      return chunk.stop === 'Done' ? { index, patch: toPatch(chunk, plan), inputRowCount: total } : undefined;
    });
  }

  function writeResult(emission: Emission): Observable<Emission> {
    const { index, patch, inputRowCount } = emission;
    const { edits, deletes: _deletes, ...metadata } = patch;
    let rows = resultRows[index];
    if (rows && patch.kind === 'snapshot') rows = applyEdits(rows, edits);
    else rows = rows && rows.length + edits.length <= MAX_CACHED_ROWS ? appendCopies(rows, edits) : undefined;
    resultRows[index] = rows;
    if (patch.stop !== 'Done' || !rows) return of(emission);
    const entry: CacheEntry = { chunk: { ...metadata, sequence: 0, rows }, total: inputRowCount };
    // The last patch waits for the write, so that the next run finds the entry, even in another process.
    return ignoreFailure(() => {
      checkJson(entry, 'result');
      return cache.set(keys[index]!, JSON.stringify(entry));
    }).pipe(map(() => emission));
  }

  return forkJoin(plans.map(readResult)).pipe(
    concatMap((hits) => {
      const missedIndexes = [...hits.keys()].filter((index) => !hits[index]);
      const scanned = missedIndexes.length > 0 ? scan(missedIndexes.map((index) => plans[index]!)) : EMPTY;
      return concat(
        hits.filter((hit) => hit !== undefined),
        scanned.pipe(
          concatMap((emission) => writeResult({ ...emission, index: missedIndexes[emission.index]! })),
        ),
      );
    }),
  );
}
