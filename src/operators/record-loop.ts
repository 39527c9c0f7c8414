import { getErrorMessage, TideError } from '../core/errors.ts';
import { getRecordCount, type StopReason } from '../core/page.ts';
import { truncateBatch, type BatchPage } from '../core/record-batch.ts';
import { knownSizes, getRecordSize } from '../core/size.ts';
import { isCounted, type Bounds } from './bounds.ts';

type RecordFunction = (record: unknown) => unknown;

/** What one operator does to each record. A step with `project` has no other property. */
export interface Step extends Bounds<unknown> {
  readonly predicate?: RecordFunction | undefined;
  readonly project?: RecordFunction | undefined;
}

export interface Reducer {
  readonly reduce: (value: unknown, record: unknown) => unknown;
  readonly until?: ((value: unknown, record: unknown) => unknown) | undefined;
}

const DROPPED = Symbol('dropped');
const RETURNED_PROMISE = /* @__PURE__ */ new Error();

/** Whether `step` needs the records themselves. A step that only limits their count or the time does not. */
export function readsRecords({ predicate, project, until, maxBytes = Infinity }: Step): boolean {
  return (predicate ?? project ?? until) !== undefined || maxBytes < Infinity;
}

/** Returns the result of a user's function, and throws if it is a promise. */
export function assertNotPromise(result: unknown): unknown {
  if (typeof result === 'object' && result instanceof Promise) {
    result.catch(() => {});
    throw RETURNED_PROMISE;
  }
  return result;
}

/** Compares with the booleans first, which is cheaper than a generic truthiness test. */
function isTruthy(result: unknown): boolean {
  return result === true || (result !== false && Boolean(assertNotPromise(result)));
}

function createRecordError(offset: number, cause: unknown): TideError {
  if (cause === RETURNED_PROMISE) {
    const message = `A function returned a promise at offset ${offset}. Functions must be synchronous: do asynchronous work after eachRecord(), with concatMap.`;
    return new TideError('ASYNC_FUNCTION', message, { offset });
  }
  if (cause instanceof TideError && cause.code === 'NOT_SERIALIZABLE' && cause.details.offset === offset) {
    return cause;
  }
  const message = `A function threw at offset ${offset}: ${getErrorMessage(cause)}`;
  return new TideError('FUNCTION_THREW', message, { offset }, { cause });
}

function canStop(step: Step): boolean {
  return step.until !== undefined || isCounted(step);
}

/** Passes each record through all the steps of a chain, and its reducer, before it reads the next record. */
export class RecordLoop {
  /** The reducer's current value. */
  value: unknown = undefined;
  /** The number of records that passed every step. */
  count = 0;
  /** The stop that a record raised. */
  stop: StopReason | undefined = undefined;
  error: TideError | undefined = undefined;
  /** Without a reducer: the records that the latest page produced. */
  output: Pick<BatchPage<unknown>, 'values' | 'offsets' | 'batch'> = { values: [], offsets: [] };

  readonly #predicate: RecordFunction | undefined;
  readonly #project: RecordFunction | undefined;
  readonly #stages: readonly RecordFunction[];
  readonly #reducer: Reducer | undefined;
  /** The smallest `maxRecords`, if there is no reducer and no step reads records. */
  readonly #passThroughLimit: number | undefined;
  #page: BatchPage<unknown> | undefined = undefined;
  #index = 0;

  constructor(steps: readonly Step[], reducer: Reducer | undefined) {
    this.#reducer = reducer;
    this.#passThroughLimit =
      reducer || steps.some(readsRecords)
        ? undefined
        : Math.min(...steps.map((step) => step.maxRecords ?? Infinity));
    const rest = steps.filter((step) => step.predicate ?? step.project ?? canStop(step));
    // Most chains start with a filter, a map or both. The loop calls those directly, which saves a call each.
    this.#predicate = rest[0]?.predicate && !canStop(rest[0]) ? rest.shift()!.predicate : undefined;
    this.#project = rest[0]?.project ? rest.shift()!.project : undefined;
    const isUnprojected = !steps.some((step) => step.project);
    this.#stages = rest.map((step) => this.#createStage(step, isUnprojected));
  }

  /** Returns the index of the record that raised a stop or an error, or else the page's record count. */
  processPage(page: BatchPage<unknown>): number {
    if (this.#passThroughLimit !== undefined) return this.#passThrough(page, this.#passThroughLimit);
    return this.#reducer && !this.#reducer.until && this.#stages.length === 0
      ? this.#reduceAll(page, this.#reducer.reduce)
      : this.#runStages(page);
  }

  /** Outputs the page, or a prefix of it, without reading a record, so that its decoded columns are preserved. */
  #passThrough(page: BatchPage<unknown>, maxRecords: number): number {
    const recordCount = getRecordCount(page);
    const remaining = maxRecords - this.count;
    this.count += Math.min(recordCount, remaining);
    this.output = recordCount > remaining ? truncatePage(page, remaining) : page;
    if (recordCount < remaining) return recordCount;
    this.stop = 'MaxRecords';
    return remaining - 1;
  }

  /** The loop for a reducer that no record can stop: `runStages` without the checks for a stop. */
  #reduceAll(page: BatchPage<unknown>, reduce: Reducer['reduce']): number {
    // Everything that the loop reads is a local, so that a call to user code does not force a reload.
    const predicate = this.#predicate;
    const project = this.#project;
    const records = page.batch?.records ?? page.values;
    const start = page.batch?.recordStart ?? 0;
    const end = start + getRecordCount(page);
    let { value, count } = this;
    let index = start;
    try {
      for (; index < end; index++) {
        let record = records[index];
        if (predicate !== undefined && !isTruthy(predicate(record))) continue;
        // Numbers are the usual results here, and the cheapest to distinguish from a promise.
        if (project !== undefined && typeof (record = project(record)) !== 'number') assertNotPromise(record);
        const next = reduce(value, record);
        value = typeof next === 'number' ? next : assertNotPromise(next);
        count++;
      }
    } catch (cause) {
      this.#setError(page.offsets[index - start]!, cause);
    }
    this.value = value;
    this.count = count;
    return index - start;
  }

  #runStages(page: BatchPage<unknown>): number {
    const predicate = this.#predicate;
    const project = this.#project;
    const stages = this.#stages;
    const { values, offsets } = page;
    const reduce = this.#reducer?.reduce;
    const until = this.#reducer?.until;
    const output = { values: [] as unknown[], offsets: [] as number[] };
    let { value, count } = this;
    let index = 0;
    this.output = output;
    this.#page = page;

    try {
      for (; index < values.length && this.stop === undefined; index++) {
        let record = values[index];
        if (predicate !== undefined && !isTruthy(predicate(record))) continue;
        if (project !== undefined) record = assertNotPromise(project(record));
        this.#index = index;
        for (let stage = 0; stage < stages.length && record !== DROPPED; stage++)
          record = stages[stage]!(record);
        if (record === DROPPED) continue;
        if (reduce === undefined) {
          output.values.push(record);
          output.offsets.push(offsets[index]!);
        } else {
          const next = assertNotPromise(reduce(value, record));
          if (until !== undefined && isTruthy(until(next, record))) this.stop = 'Match';
          value = next;
        }
        count++;
      }
    } catch (cause) {
      this.#setError(offsets[index]!, cause);
    }
    this.value = value;
    this.count = count;
    return this.stop === undefined ? index : index - 1;
  }

  #setError(offset: number, cause: unknown): void {
    this.stop = undefined;
    this.error = createRecordError(offset, cause);
  }

  #createStage(step: Step, isUnprojected: boolean): RecordFunction {
    const { predicate, project, until, maxRecords = Infinity, maxBytes = Infinity } = step;
    if (project) return (record) => assertNotPromise(project(record));
    let count = 0;
    let byteCount = 0;
    return (record) => {
      const passes = predicate === undefined || isTruthy(predicate(record));
      if (passes && maxBytes < Infinity) {
        const knownSize = isUnprojected ? knownSizes.get(this.#page!.values)?.[this.#index] : undefined;
        byteCount += knownSize ?? getRecordSize(record, this.#page!.offsets[this.#index]!);
        if (byteCount > maxBytes && count > 0) {
          // The record is not consumed, so this replaces any stop that it raised in an earlier step.
          this.stop = 'MaxBytes';
          return DROPPED;
        }
      }
      if (until !== undefined && isTruthy(until(record))) this.stop = 'Match';
      if (!passes) return DROPPED;
      if (++count >= maxRecords) this.stop ??= 'MaxRecords';
      return record;
    };
  }
}

function truncatePage({ values, offsets, batch }: BatchPage<unknown>, count: number): RecordLoop['output'] {
  return {
    values: values.slice(0, count),
    offsets: Array.prototype.slice.call(offsets, 0, count) as number[],
    batch: batch && truncateBatch(batch, count),
  };
}
