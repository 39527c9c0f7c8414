import {
  concatMap,
  defer,
  map,
  Observable,
  of,
  tap,
  throwError,
  type ObservableInput,
  type Subscription,
} from 'rxjs';
import { canonicalHash } from '../core/canonical.ts';
import { sliceColumn, type Column } from '../core/columns.ts';
import { formatValue, TideError } from '../core/errors.ts';
import { closeIterator, fromIterator } from '../core/from-iterator.ts';
import { andThen, type MaybePromise } from '../core/maybe-promise.ts';
import {
  booleanValidator,
  checkArgument,
  checkOptions,
  functionValidator,
  objectValidator,
  offsetValidator,
  stringValidator,
  type Validators,
} from '../core/options.ts';
import { createOffsets, createPage, DONE, type Mutable, type Page } from '../core/page.ts';
import type { BatchPage, RecordBatch } from '../core/record-batch.ts';
import { createSource, type OpenOptions } from '../core/source.ts';

/** The parameters of one read of a source. */
export interface ReadContext {
  /** Records up to and including this offset are discarded, so the source may seek past them. */
  readonly after: number;
  /** The only fields that the consumer reads, or undefined if it needs all of them. */
  readonly columns: readonly string[] | undefined;
  /** True if a batch must have complete `rows`. Otherwise `columns` is set, and `getColumn` may replace them. */
  readonly needsRows: boolean;
  /** The content hash that was verified just before this read, if the consumer depends on one. */
  readonly contentHash: string | undefined;
  /** Aborts when the read ends for any reason. */
  readonly signal: AbortSignal;
  /** Closes when the read ends for any reason. Add teardown functions to it. */
  readonly subscription: Subscription;
  /** @internal The options of the consumer, for pushdown beyond the public contract. */
  readonly openOptions: OpenOptions;
}

/** Consecutive records of a source. The source may reuse column arrays once it is asked for the next batch. */
export interface SourceBatch<Row = unknown> extends Pick<
  RecordBatch,
  'getColumn' | 'getLocation' | 'getBytes' | 'preamble'
> {
  readonly rows?: readonly Row[] | undefined;
  /** Default: the length of `rows`. */
  readonly rowCount?: number | undefined;
  /** The offset of the first record. Default: the offset that follows the previous batch, initially 0. */
  readonly offset?: number | undefined;
  /** The fraction of the input that is consumed, from 0 to 1. */
  readonly progress?: number | undefined;
  /** True if no further record is available yet. An `idle` limit counts only after such a batch. */
  readonly caughtUp?: boolean | undefined;
  /** @internal See `RecordBatch`. */
  readonly hasField?: RecordBatch['hasField'];
  /** @internal See `RecordBatch`. */
  readonly parseRecord?: RecordBatch['parseRecord'];
  /** @internal For a batch without records: the error message of a malformed record, which takes one offset. */
  readonly skipped?: string | undefined;
}

/** The argument of `defineSource`. */
export interface SourceDefinition<Row> {
  /** Identifies the kind of source in error messages and in its identity. */
  readonly name: string;
  /** Starts a read. A batch may be a plain array of records. The next one is requested only when the consumer is ready for it. */
  readonly read: (
    context: ReadContext,
  ) => Iterable<SourceBatch<Row> | readonly Row[]> | AsyncIterable<SourceBatch<Row> | readonly Row[]>;
  /** Returns a string that changes whenever the content does. It enables caches and checkpoints. */
  readonly getContentHash?: (() => string | PromiseLike<string> | Observable<string>) | undefined;
  /** @internal Returns the last content hash if a read can verify it by itself, as that of an appended file does. */
  readonly getPinnedHash?: (() => string | undefined) | undefined;
  /** JSON values that affect the records besides the content. They are part of the identity. */
  readonly options?: object | undefined;
  /** Start after this offset. Default: -1. */
  readonly after?: number | undefined;
  /** False if a second read would not return the same records. Default: true. */
  readonly replayable?: boolean | undefined;
  /** The file name or URL to use in error messages. */
  readonly label?: string | undefined;
}

export function createSourceChangedError(file: string | undefined, when: string): TideError {
  return new TideError('SOURCE_CHANGED', `${file ?? 'The input'} changed ${when}. Read it again.`, { file });
}

const DEFINITION_VALIDATORS: Validators<SourceDefinition<unknown>> = {
  name: stringValidator,
  read: functionValidator,
  getContentHash: functionValidator,
  getPinnedHash: functionValidator,
  options: objectValidator,
  after: offsetValidator,
  replayable: booleanValidator,
  label: stringValidator,
};

const BATCH_KEYS = [
  'rows',
  'rowCount',
  'offset',
  'progress',
  'caughtUp',
  'getColumn',
  'getLocation',
  'getBytes',
  'preamble',
  'hasField',
  'parseRecord',
  'skipped',
];

function createBatchError(name: string, problem: string): TideError {
  return new TideError(
    'INVALID_BATCH',
    `The source ${formatValue(name)} yielded an invalid batch: ${problem}`,
    { source: name },
  );
}

/** Rejects a value that is no column, or has fewer than `rowCount` cells, which would make a result silently wrong. */
function checkColumn(column: Column | undefined, field: string, rowCount: number, name: string): Column {
  const cells = column?.type && ('codes' in column ? column.codes : column.values);
  if (cells && cells.length >= rowCount) return column;
  const expected = `a column of at least ${rowCount} cells, such as { type: 'float64', values }`;
  throw createBatchError(name, `getColumn(${formatValue(field)}) must return ${expected}.`);
}

/** Rejects a value that is no batch, such as a single record, which would otherwise be read as an empty batch. */
function toBatch<Row>(value: SourceBatch<Row> | readonly Row[], name: string): SourceBatch<Row> {
  if (Array.isArray(value)) return { rows: value };
  const batch = value as SourceBatch<Row> | null;
  if (typeof batch !== 'object' || batch === null)
    throw createBatchError(name, `expected an array or an object, not ${formatValue(value)}.`);
  const unknownKey = Object.keys(batch).find((key) => !BATCH_KEYS.includes(key));
  if (unknownKey !== undefined)
    throw createBatchError(
      name,
      `it has the unknown key "${unknownKey}". Yield an array of records, or { rows }.`,
    );
  if ('rows' in batch && !Array.isArray(batch.rows) && batch.rowCount === undefined)
    throw createBatchError(name, `rows must be an array, not ${formatValue(batch.rows)}.`);
  return batch;
}

/** Returns `batch` without its first `count` records. */
export function dropRecords<Row>(batch: SourceBatch<Row>, count: number): SourceBatch<Row> {
  const { rows, getColumn, getLocation, getBytes, hasField, parseRecord } = batch;
  return {
    ...batch,
    rows: rows?.slice(count),
    getColumn: getColumn && ((name) => sliceColumn(getColumn(name), count)),
    getLocation: getLocation && ((row) => getLocation(row + count)),
    getBytes: getBytes && ((row) => getBytes(row + count)),
    hasField: hasField && ((name, end, start = 0) => hasField(name, end + count, start + count)),
    parseRecord: parseRecord && ((row) => parseRecord(row + count)),
  };
}

/** Returns a function that converts each batch of a read to a page, and the end of the read to the last page. */
function createPaginator<Row>(
  name: string,
  { after, columns, needsRows }: ReadContext,
): (batch?: SourceBatch<Row>) => Page<Row> {
  let nextOffset = 0;
  let progress = 0;
  return (batch) => {
    if (!batch) return createPage(Math.max(nextOffset - 1, after), [], { progress: 1, ...DONE });
    const { offset = nextOffset, rowCount: batchRowCount = batch.rows?.length ?? 0 } = batch;
    if (!Number.isSafeInteger(offset) || offset < nextOffset)
      throw createBatchError(
        name,
        `offset must be an integer of at least ${nextOffset}, not ${formatValue(offset)}.`,
      );
    nextOffset = offset + (batch.skipped === undefined ? batchRowCount : 1);
    const droppedCount = Math.min(Math.max(after + 1 - offset, 0), batchRowCount);
    const rowCount = batchRowCount - droppedCount;
    if (rowCount > 0 && (batch.rows ? batch.rows.length !== batchRowCount : needsRows || !batch.getColumn))
      throw createBatchError(
        name,
        `rowCount is ${batchRowCount}, so rows must have that length${needsRows ? '' : ', or getColumn must be set'}.`,
      );
    const {
      rows = [],
      getColumn,
      getLocation,
      getBytes,
      preamble,
      hasField,
      parseRecord,
    } = droppedCount > 0 ? dropRecords(batch, droppedCount) : batch;
    const page: Mutable<BatchPage<Row>> = {
      $page: true,
      values: rows,
      offsets: createOffsets(offset + droppedCount, rowCount),
      lastOffset: Math.max(nextOffset - 1, after),
    };
    if (batch.progress !== undefined) page.progress = progress = Math.max(progress, batch.progress);
    if (batch.skipped !== undefined && offset > after) page.skipped = batch.skipped;
    if (!batch.caughtUp) page.behind = true;
    if ((columns ?? getBytes ?? preamble) && (rowCount > 0 || preamble))
      page.batch = {
        rowCount,
        records: batch.rows && rows,
        getColumn: getColumn && ((field) => checkColumn(getColumn(field), field, rowCount, name)),
        getLocation,
        getBytes,
        preamble,
        hasField,
        parseRecord,
      };
    return page;
  };
}

class Read implements ReadContext {
  readonly after: number;
  readonly columns: readonly string[] | undefined;
  readonly needsRows: boolean;
  readonly contentHash: string | undefined;
  readonly subscription: Subscription;
  readonly openOptions: OpenOptions;
  #controller: AbortController | undefined;

  constructor(
    openOptions: OpenOptions,
    after: number,
    contentHash: string | undefined,
    subscription: Subscription,
  ) {
    this.after = after;
    this.columns = openOptions.columns;
    this.needsRows = openOptions.rows || !openOptions.columns;
    this.contentHash = contentHash;
    this.subscription = subscription;
    this.openOptions = openOptions;
  }

  /** Created on demand, since aborting a signal costs more than reading a small input. */
  get signal(): AbortSignal {
    if (!this.#controller) {
      this.#controller = new AbortController();
      this.subscription.add(() => this.#controller!.abort());
    }
    return this.#controller.signal;
  }
}

function readPages<Row>(
  { name, read }: SourceDefinition<Row>,
  openOptions: OpenOptions,
  after: number,
  contentHash?: string,
): Observable<Page<Row>> {
  function openIterator(subscription: Subscription): Iterator<Page<Row>> {
    const context = new Read(openOptions, after, contentHash, subscription);
    const batches = read(context);
    const iterator =
      Symbol.asyncIterator in batches ? batches[Symbol.asyncIterator]() : batches[Symbol.iterator]();
    const toPage = createPaginator<Row>(name, context);
    let isDone = false;
    function toResult({
      done = false,
      value,
    }: IteratorResult<SourceBatch<Row> | readonly Row[]>): IteratorResult<Page<Row>> {
      isDone = done;
      return { value: toPage(done ? undefined : toBatch(value, name)) };
    }
    subscription.add(() => isDone || closeIterator(iterator));
    const next = (): MaybePromise<IteratorResult<Page<Row>>> =>
      isDone ? { done: true, value: undefined } : andThen(iterator.next(), toResult);
    return { next } as Iterator<Page<Row>>;
  }
  return fromIterator(openIterator, { paused: openOptions.paused });
}

/**
 * Creates a cold source of pages from a function that reads batches, with backpressure, resuming, column pushdown
 * and a content identity.
 *
 * ```ts
 * const orders = defineSource({
 *   name: 'orders',
 *   async *read({ after, signal }) {
 *     for (let offset = after + 1, rows; (rows = await fetchOrders(offset, signal)).length > 0; offset += rows.length)
 *       yield { offset, rows };
 *   },
 * });
 * ```
 *
 * @param definition See {@link SourceDefinition}.
 * @returns A source that fails with whatever `read` throws, with `INVALID_BATCH` if it yields an invalid batch, and
 * with `SOURCE_CHANGED` if the content hash changes between two reads that must agree.
 * @throws `INVALID_OPTION` if the definition is invalid.
 */
export function defineSource<Row>(definition: SourceDefinition<Row>): Observable<Page<Row>> {
  checkOptions('defineSource', definition, DEFINITION_VALIDATORS);
  checkArgument('defineSource', 'name', definition.name, stringValidator);
  checkArgument('defineSource', 'read', definition.read, functionValidator);
  const { name, label, getContentHash, options, after: start = -1, replayable = true } = definition;
  const toIdentity = (hash: string): string =>
    canonicalHash(name, { hash, options: { ...options, after: start } });
  const contentHash = defer((): ObservableInput<string | undefined> => {
    const hash = getContentHash?.();
    return typeof hash === 'object' && hash !== null ? hash : of(hash);
  }).pipe(
    tap((hash) => getContentHash && checkArgument('defineSource', 'the content hash', hash, stringValidator)),
  );

  function open(openOptions: OpenOptions): Observable<Page<Row>> {
    const { after = start, identity } = openOptions;
    const readIfUnchanged = (hash: string | undefined): Observable<Page<Row>> =>
      hash !== undefined && toIdentity(hash) === identity
        ? readPages(definition, openOptions, after, hash)
        : throwError(() => createSourceChangedError(label, 'since it was first read'));
    const pinnedHash = identity && definition.getPinnedHash?.();
    const currentHash = pinnedHash && toIdentity(pinnedHash) === identity ? of(pinnedHash) : contentHash;
    const pages =
      identity === undefined
        ? readPages(definition, openOptions, after)
        : currentHash.pipe(concatMap(readIfUnchanged));
    return new Observable((subscriber) => {
      subscriber.next(createPage(after, [], { behind: true }));
      if (!subscriber.closed) pages.subscribe(subscriber);
    });
  }

  return createSource({
    open,
    identity: getContentHash && (() => contentHash.pipe(map((hash) => toIdentity(hash!)))),
    immutable: getContentHash !== undefined,
    replayable,
    seekable: true,
    pausable: true,
  });
}
