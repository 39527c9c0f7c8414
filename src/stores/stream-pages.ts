import { concatMap, map, startWith, tap, type Observable } from 'rxjs';
import type { PauseSignal } from '../core/backpressure.ts';
import { andThen } from '../core/maybe-promise.ts';
import { createPage, DONE, type Page } from '../core/page.ts';
import { untilAborted } from '../core/signal.ts';
import { knownSizes } from '../core/size.ts';
import { createSource, type OpenOptions } from '../core/source.ts';
import { getBodies, getBodySizes, getRecords } from './batch.ts';
import { formatCursor } from './cursor.ts';
import type { Driver, Range, ReadResponse } from './driver.ts';
import { readMapped } from './map-responses.ts';
import { checkBodies, type BodySchema } from './schema.ts';
import { createStreamError } from './state-machine/context.ts';

/** A stream to read, and the schema of its bodies. */
export interface ReadTarget {
  readonly driver: Driver;
  readonly name: string;
  readonly schema?: BodySchema<unknown> | undefined;
}

/** Whether the values of a page are full records or only their bodies. It is part of a source's identity. */
type Projection = 'records' | 'bodies';

function toPage(response: ReadResponse, projection: Projection): Page<unknown> {
  const { id, asOf, batches, lastOffset, behind, done } = response;
  const values = projection === 'records' ? getRecords(batches) : getBodies(batches);
  knownSizes.set(values, getBodySizes(batches));
  const cursor = formatCursor(id, asOf, lastOffset);
  return createPage(lastOffset - values.length, values, { cursor, ...(done ? DONE : behind && { behind }) });
}

/** Reads responses whose bodies match the schema. */
function readValidated(
  { driver, name, schema }: ReadTarget,
  range: Range,
  paused?: PauseSignal,
): Observable<ReadResponse> {
  if (!schema) return driver.read(name, range, paused);
  return readMapped(driver, name, range, paused, (response) =>
    andThen(
      checkBodies(name, schema, getBodies(response.batches), response.batches[0]!.first),
      () => response,
    ),
  );
}

/** Returns a range of a stream as a source of pages. `range.through` ends it at an exact offset. */
export function readStreamPages<T>(
  target: ReadTarget,
  range: Range,
  projection: Projection,
  signal?: AbortSignal,
): Observable<Page<T>> {
  const { driver, name } = target;
  const rangeKey = `${range.after ?? ''}/${range.since ?? ''}/${range.from ?? ''}/${range.through ?? ''}${range.untilFinished?.id ?? ''}`;
  const getIdentity = ({ id }: ReadResponse): string | undefined => id && `${id}/${projection}/${rangeKey}`;
  const probe = driver.read(name, { from: 'now', follow: false });
  /** The start of the first pass, by pass token. Without it, a truncate would move the start of a later pass. */
  const passStarts = new WeakMap<object, Range>();

  function readResponses({ after, passToken, identity, paused }: OpenOptions): Observable<ReadResponse> {
    const passStart = passToken && passStarts.get(passToken);
    // `asOf` describes the record at the range's own `after`.
    const passRange = { ...range, ...passStart, ...(after !== undefined && { after, asOf: undefined }) };
    const responses =
      identity === undefined
        ? readValidated(target, passRange, paused)
        : readIfUnchanged(identity, passRange, paused);
    if (!passToken || passStart || after !== undefined) return responses;
    return responses.pipe(
      tap(({ id, batches, lastOffset }) => {
        if (id === undefined || passStarts.has(passToken)) return;
        passStarts.set(passToken, { id, after: batches[0] ? batches[0].first - 1 : lastOffset });
      }),
    );
  }

  /** Checks the identity first, so that a recreated stream fails with `SOURCE_CHANGED` instead of an offset error. */
  function readIfUnchanged(
    identity: string,
    passRange: Range,
    paused?: PauseSignal,
  ): Observable<ReadResponse> {
    return probe.pipe(
      concatMap((current) => {
        if (getIdentity(current) === identity)
          return readValidated(target, { ...passRange, id: current.id }, paused);
        const description =
          'differs from the one that was read before: it was deleted, or the read has another start.';
        throw createStreamError(name, 'SOURCE_CHANGED', description);
      }),
    );
  }

  return createSource({
    open: (options) =>
      readResponses(options).pipe(
        map((response) => toPage(response, projection) as Page<T>),
        startWith(createPage<T>(options.after ?? range.after ?? -1, [], { behind: true, connecting: true })),
        untilAborted(signal),
      ),
    identity: () => probe.pipe(map(getIdentity)),
    startsAtHead: range.from === 'now',
    replayable: range.from === undefined,
    seekable: true,
    pausable: true,
  });
}
