import type { TimeZone } from '../components/time-zone.ts';
import { TideError } from '../core/errors.ts';
import { checkMemory } from '../core/memory-budget.ts';
import type { Scalar } from '../core/schema.ts';
import type { Plan } from '../plan/plan.ts';
import type { Aggregation } from './aggregation.ts';
import { GroupIndex } from './group-index.ts';
import { forEachIndex, SLICE_LENGTH, type Task } from './task.ts';

/** The maximum number of buckets that one grouper fills, so that one outlier cannot exhaust memory. */
const MAX_FILLED_BUCKETS = 1_000_000;
/** The estimated memory of a result row, its keys and its sort keys, for each column. */
const FILLED_CELL_BYTES = 100;

export interface WindowBounds {
  readonly windowStart: number;
  readonly windowEnd: number;
}

export const hasFill = (plan: Plan): boolean => plan.groupers.some(({ params }) => params.fill);

/**
 * The groups of a result with `fill`: those of an aggregation that have rows, and the empty ones between them. Each
 * series, which is a combination of the other groupers' keys, gets every bucket. The aggregation is not modified.
 */
export class FilledGroups {
  readonly groups: GroupIndex;
  /** For each id of `groups`, its id in the aggregation, or -1 if it is empty. */
  readonly sourceIds: number[] = [];
  readonly aggregation: Aggregation;
  readonly #plan: Plan;
  readonly #zone: TimeZone;

  constructor(plan: Plan, aggregation: Aggregation, zone: TimeZone) {
    this.#plan = plan;
    this.aggregation = aggregation;
    this.#zone = zone;
    this.groups = new GroupIndex(plan.groupers);
  }

  *build(bounds: WindowBounds | undefined): Task {
    const { aggregation, groups, sourceIds } = this;
    const isFilled = this.#plan.groupers.map(({ params }) => params.fill === true);
    const seriesIndex = new GroupIndex(this.#plan.groupers);
    if (isFilled.every(Boolean)) seriesIndex.getId(() => null);
    yield* forEachIndex(aggregation.groups.size, (sourceId) => {
      if (!aggregation.hasGroup(sourceId)) return;
      const id = this.#getId(sourceId);
      sourceIds[id] = sourceId;
      seriesIndex.getId((level) => (isFilled[level] ? null : groups.getKey(id, level)));
    });
    const buckets: (number[] | undefined)[] = [];
    for (const level of isFilled.keys())
      buckets.push(isFilled[level] ? yield* this.#listBuckets(level, bounds) : undefined);
    const count = buckets.reduce((product, keys) => product * (keys?.length ?? 1), seriesIndex.size);
    this.#checkSize(count);
    const keys: Scalar[] = [];
    yield* forEachIndex(count, (index) => {
      // The digits of `index` select a series and a bucket of each filled level.
      let rest = Math.floor(index / seriesIndex.size);
      for (const [level, levelKeys] of buckets.entries()) {
        keys[level] =
          levelKeys?.[rest % levelKeys.length] ?? seriesIndex.getKey(index % seriesIndex.size, level);
        rest = Math.floor(rest / (levelKeys?.length ?? 1));
      }
      sourceIds[groups.getId((level) => keys[level]!)] ??= -1;
    });
  }

  /**
   * Returns the ids for the aggregation's `dirtyIds`, in ascending order. Returns undefined if the set of buckets or
   * series may have changed, after which this object must be replaced.
   */
  update(dirtyIds: Int32Array): Int32Array | undefined {
    const { size } = this.groups;
    const ids = new Int32Array(dirtyIds.length);
    for (const [index, sourceId] of dirtyIds.entries()) {
      if (!this.aggregation.hasGroup(sourceId)) return undefined;
      if ((ids[index] = this.#getId(sourceId)) >= size) return undefined;
      this.sourceIds[ids[index]!] = sourceId;
    }
    return ids.sort();
  }

  #getId(sourceId: number): number {
    return this.groups.getId((level) => this.aggregation.groups.getKey(sourceId, level));
  }

  /** Returns the keys from the first bucket with rows to the last, or those of the window if it is on the same field. */
  *#listBuckets(level: number, bounds: WindowBounds | undefined): Task<number[]> {
    const zone = this.#zone;
    const { definition, params } = this.#plan.groupers[level]!;
    let [first, last] = [Infinity, -Infinity];
    const include = (position: number | undefined): void => {
      if (position !== undefined) [first, last] = [Math.min(first, position), Math.max(last, position)];
    };
    const { keys } = this.groups.keyIndexes[level]!;
    yield* forEachIndex(keys.length, (id) => {
      const key = keys[id] as number | null;
      if (key !== null) include(definition.getPosition?.(key, params, zone) ?? key);
    });
    if (bounds && params.field === this.#plan.window!.field)
      for (const instant of [bounds.windowStart, bounds.windowEnd - 1])
        include(definition.getPositionAt?.(instant, params, zone));
    const buckets: number[] = [];
    for (const key of first > last ? [] : definition.listKeys!(first, last, params, zone)) {
      if (buckets.push(key) % SLICE_LENGTH === 0) yield;
      if (buckets.length <= MAX_FILLED_BUCKETS) continue;
      const start = JSON.stringify(definition.getLabel!(buckets[0]!, params, zone));
      const message = `Filling "${params.field}" from ${start} makes more than ${MAX_FILLED_BUCKETS} buckets. Use larger buckets, or filter out the outlying values.`;
      throw new TideError('TOO_MANY_GROUPS', message, { fields: [params.field], limit: MAX_FILLED_BUCKETS });
    }
    return buckets;
  }

  #checkSize(groupCount: number): void {
    const { groupers, aggregates, limits } = this.#plan;
    if (groupCount > limits.groups) {
      const fields = groupers.map(({ params }) => params.field);
      const message = `With fill, the result has ${groupCount} groups, and the limit is ${limits.groups}. Use larger buckets, filter first, or raise limits.groups.`;
      throw new TideError('TOO_MANY_GROUPS', message, { fields, limit: limits.groups, option: 'maxGroups' });
    }
    const byteLength = groupCount * (groupers.length + aggregates.length) * FILLED_CELL_BYTES;
    checkMemory(this.aggregation.getByteLength() + byteLength, limits.memoryBytes);
  }
}
