import type { Column } from '../core/columns.ts';
import type { TideError } from '../core/errors.ts';
import type { CellReporter, InvalidCell } from './cell-errors.ts';
import { createKeyMapper, toNumber, type CellMapper } from './coercion.ts';
import type { EpochCheck } from './epoch.ts';
import { ScratchPools } from './scratch-pool.ts';
import { TimeConverter } from './time-coercion.ts';
import { TimeZone } from './time-zone.ts';

/** The fraction of the memory limit that conversion caches may use. Past it, cells are converted each time. */
const CACHE_FRACTION = 1 / 16;

/** What the batches of one run share: the time zone, conversion caches and scratch arrays. */
export class BatchContext {
  readonly zone: TimeZone;
  readonly timeConverter: TimeConverter;
  readonly epochCheck: EpochCheck;
  readonly scratch: ScratchPools;
  /** The invalid cells of the current batch. */
  invalidCells: InvalidCell[] = [];
  /** The parts of expressions that no row has satisfied so far, each with the error for the end of the run. */
  readonly pendingTypeErrors = new Map<object, TideError>();
  /** The run continues a saved state, whose rows have already shown the types of the fields. */
  isResumed = false;
  readonly #numberMappers = new Map<string, CellMapper<number | null>>();

  #cacheByteLength = 0;
  readonly #maxCacheByteLength: number;

  constructor(timeZone: string, memoryBytes = Infinity) {
    this.scratch = new ScratchPools(memoryBytes);
    this.#maxCacheByteLength = memoryBytes * CACHE_FRACTION;
    this.zone = new TimeZone(timeZone);
    this.timeConverter = new TimeConverter(this.zone);
    this.epochCheck = this.timeConverter.epochCheck;
  }

  reserveCache(byteLength: number): boolean {
    if (this.#cacheByteLength + byteLength > this.#maxCacheByteLength) return false;
    this.#cacheByteLength += byteLength;
    return true;
  }

  /** Call it at the end of the input. */
  checkPendingTypes(): void {
    for (const error of this.pendingTypeErrors.values()) throw error;
  }

  getByteLength(): number {
    return this.scratch.byteLength + this.#cacheByteLength;
  }

  /** Releases the scratch arrays and the invalid cells of the previous batch. */
  reset(): void {
    this.scratch.reset();
    if (this.invalidCells.length > 0) this.invalidCells = [];
  }

  /** Returns a column as numbers, with NaN for null. Invalid cells are reported under `label`. */
  toNumbers(batch: CellReporter, label: string, column: Column): Float64Array {
    if (column.type === 'float64') return column.values;
    const mapCells = this.#numberMappers.getOrInsertComputed(label, () => createKeyMapper(label, toNumber));
    const results = mapCells(batch, column);
    const numbers = this.scratch.float64.allocate(batch.rowCount);
    for (let row = 0; row < results.length; row++) numbers[row] = results[row] ?? NaN;
    return numbers;
  }
}
