import type { BatchContext } from '../components/batch-context.ts';
import { createBatchView } from '../components/batch-view.ts';
import { DirtySet } from '../engine/dirty-set.ts';
import type { FilterSpec } from '../plan/request-types.ts';
import { BatchReader } from './batch-reader.ts';
import { RangeIndex } from './range-index.ts';
import type { Relation, RowBatch } from './relation.ts';

/** A `range` filter with its bounds as numbers, or as epoch milliseconds. */
interface Brush {
  readonly field: string;
  readonly isTime: boolean;
  readonly min: number;
  readonly max: number;
}

/** Any other string stands for a period, or depends on the time zone. */
const INSTANT = /^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d{1,3})?Z$/;

function toBrush(filter: FilterSpec | undefined): Brush | undefined {
  if (filter?.op !== 'range') return undefined;
  const bounds = [filter.min, filter.max].filter((bound) => bound !== undefined);
  const isTime = typeof bounds[0] === 'string';
  const isIndexable = (bound: unknown): boolean =>
    isTime ? INSTANT.test(String(bound)) : typeof bound === 'number';
  if (bounds.length === 0 || !bounds.every(isIndexable)) return undefined;
  const toNumber = (bound: unknown): number | undefined =>
    typeof bound === 'string' ? Date.parse(bound) : (bound as number | undefined);
  return {
    field: filter.field,
    isTime,
    min: toNumber(filter.min) ?? -Infinity,
    max: toNumber(filter.max) ?? Infinity,
  };
}

const getIndexKey = ({ field, isTime }: Brush): string => `${+isTime}${field}`;

/** A range index for each field whose brush has moved. It narrows a change of filters to the rows that it can affect. */
export class BrushIndexes {
  readonly #indexes = new Map<string, { readonly brush: Brush; readonly index: RangeIndex }>();
  readonly #candidates = new DirtySet();
  readonly #context: BatchContext;
  readonly #relation: Relation;

  constructor(relation: Relation, context: BatchContext) {
    this.#relation = relation;
    this.#context = context;
  }

  /**
   * Returns ids that include every row that passes only one of the two lists of filters, and may include deleted rows.
   * They are in ascending order, in which reading their cells misses the processor's caches least.
   */
  findCandidates(previous: readonly FilterSpec[], filters: readonly FilterSpec[]): Int32Array | undefined {
    if (previous.length !== filters.length) return undefined;
    const ranges: [index: RangeIndex, left: number, right: number][] = [];
    for (const [position, filter] of filters.entries()) {
      if (JSON.stringify(filter) === JSON.stringify(previous[position])) continue;
      const [from, to] = [toBrush(previous[position]), toBrush(filter)];
      const index = from && to && getIndexKey(from) === getIndexKey(to) ? this.#getIndex(to) : undefined;
      if (!from || !to || !index) return undefined;
      if (from.max < to.min || to.max < from.min)
        ranges.push([index, from.min, from.max], [index, to.min, to.max]);
      else
        for (const edge of ['min', 'max'] as const)
          if (from[edge] !== to[edge]) ranges.push([index, from[edge], to[edge]]);
    }
    for (const [index, left, right] of ranges)
      index.addCandidates(Math.min(left, right), Math.max(left, right), this.#candidates);
    return this.#candidates.drain();
  }

  insert(batch: RowBatch): void {
    for (const [key, { brush, index }] of this.#indexes) {
      index.add(batch.rowIds, this.#readValues(batch, brush));
      if (this.#hasInvalidCells() || index.isStale) this.#indexes.delete(key);
    }
  }

  #getIndex(brush: Brush): RangeIndex | undefined {
    const key = getIndexKey(brush);
    if (this.#indexes.has(key)) return this.#indexes.get(key)!.index;
    const reader = new BatchReader(this.#relation);
    let isValid = true;
    const index = new RangeIndex(this.#relation.getRowIds(), (ids) =>
      reader
        .createBatches(ids)
        .map((batch) => this.#readValues(batch, brush).subarray(0, batch.rowCount))
        .filter(() => (isValid &&= !this.#hasInvalidCells())),
    );
    if (!isValid) return undefined;
    this.#indexes.set(key, { brush, index });
    return index;
  }

  #readValues(batch: RowBatch, { field, isTime }: Brush): Float64Array {
    const view = createBatchView(this.#context, batch);
    return isTime ? view.getInstants(field) : view.getNumbers(field);
  }

  /** Whether the last batch had a cell that is not of the brush's type, which the filter may compare in another way. */
  #hasInvalidCells(): boolean {
    return this.#context.invalidCells.length > 0;
  }
}
