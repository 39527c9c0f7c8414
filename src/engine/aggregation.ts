import { ENTRY_WEIGHT, type Accumulator } from '../components/accumulators/accumulator.ts';
import type { BatchView } from '../components/batch-view.ts';
import { assertState, readIndexes, readKeys, readList } from '../components/saved-state.ts';
import { getZeroGroupIds } from '../components/scratch-pool.ts';
import { TimeZone } from '../components/time-zone.ts';
import { OBJECT_BYTES } from '../core/byte-length.ts';
import { TideError } from '../core/errors.ts';
import { checkMemory } from '../core/memory-budget.ts';
import type { Scalar } from '../core/schema.ts';
import { isLive, type Plan } from '../plan/plan.ts';
import { DirtySet } from './dirty-set.ts';
import { GroupIndex } from './group-index.ts';
import { createIds, sortIds } from './sort.ts';
import { collectItems, forEachIndex, forEachSlice, type Task } from './task.ts';

/** Up to this many groups and buffered values, merging them at each flush is cheaper than maintaining totals. */
const MAX_REMERGED_ENTRIES = 200;

/** A cell of a result row: its slot and a boxed number. */
const RESULT_CELL_BYTES = 24;

/** The groups of a request and their accumulators: the state that windows and shards merge, and that a run saves. */
export class Aggregation {
  readonly groups: GroupIndex;
  readonly accumulators: readonly Accumulator[];
  rowCount = 0;
  /** Rows are never retracted, and there is a last flush. */
  readonly isAppendOnly: boolean = true;
  /** Created by the first flush, so that a run with only one flush tracks nothing. */
  protected dirtySet: DirtySet | undefined;
  /** The result of `getTotals`, while it is updated with each batch. */
  protected runningTotals: readonly (Accumulator | undefined)[] | undefined;
  protected readonly plan: Plan;
  /** Under a grouper of class `none`, each distinct value is a group until `finalize` merges them. */
  readonly #isProvisional: boolean;

  constructor(
    plan: Plan,
    isProvisional = plan.rowCountAccumulatorIndex !== undefined,
    accumulators = plan.accumulators.map(({ type, params }) => new type(params)),
  ) {
    this.plan = plan;
    this.#isProvisional = isProvisional;
    this.groups = new GroupIndex(plan.groupers);
    this.accumulators = accumulators;
    for (const accumulator of accumulators) accumulator.resize(this.groups.size);
  }

  get bufferedValueCount(): number {
    let count = this.#isProvisional || this.plan.window ? this.groups.size * ENTRY_WEIGHT : 0;
    for (const accumulator of this.accumulators) count += accumulator.bufferedValueCount;
    return count;
  }

  /** Includes the result rows that the groups will need. */
  getByteLength(): number {
    const { groups, plan } = this;
    const rowByteLength = OBJECT_BYTES + RESULT_CELL_BYTES * (plan.groupers.length + plan.aggregates.length);
    let byteLength = groups.getByteLength() + (this.#isProvisional ? 0 : groups.size * rowByteLength);
    for (const accumulator of this.accumulators) byteLength += accumulator.getByteLength();
    for (const total of this.runningTotals ?? []) byteLength += total?.getByteLength() ?? 0;
    return byteLength;
  }

  /** Returns false for a group whose rows have all been retracted. */
  hasGroup(_groupId: number): boolean {
    return true;
  }

  /** Returns the number of distinct keys at a level. */
  getKeyCount(level: number): number {
    return this.groups.keyIndexes[level]!.keys.length;
  }

  /** Returns the group id of each row. */
  push(batch: BatchView): Int32Array {
    const { groups } = this;
    const previousSize = groups.size;
    const groupIds = groups.getIds(batch);
    if (groups.size > previousSize) this.#resize();
    this.dirtySet?.addAll(groupIds, batch.rowCount, groups.size);
    let byteLength = this.getByteLength();
    // One batch can grow each of a thousand accumulators, so the limit is checked between them.
    for (const accumulator of this.accumulators) {
      checkMemory(
        byteLength + accumulator.predictGrowth(groups.size, batch.rowCount),
        this.plan.limits.memoryBytes,
      );
      byteLength -= accumulator.getByteLength();
      accumulator.update(batch, groupIds);
      byteLength += accumulator.getByteLength();
    }
    for (const total of this.runningTotals ?? []) total?.update(batch, getZeroGroupIds(batch.rowCount));
    this.rowCount += batch.rowCount;
    return groupIds;
  }

  #resize(): void {
    const { size } = this.groups;
    const { groupers, limits } = this.plan;
    if (size > limits.groups && !this.#isProvisional) {
      const fields = groupers.map(({ params }) => params.field);
      const message = `Grouping by ${fields.map((field) => `"${field}"`).join(' and ')} makes more than ${limits.groups} groups. Group by something coarser, filter first, or raise limits.groups.`;
      throw new TideError('TOO_MANY_GROUPS', message, { fields, limit: limits.groups, option: 'maxGroups' });
    }
    let byteLength = this.getByteLength();
    for (const accumulator of this.accumulators) byteLength += accumulator.predictGrowth(size, 0);
    checkMemory(byteLength, limits.memoryBytes);
    for (const accumulator of this.accumulators) accumulator.resize(size);
  }

  /** Returns the ids of the groups that changed since the last call, in ascending order. */
  drainDirtyIds(): Int32Array {
    if (this.dirtySet) return this.dirtySet.drain();
    this.dirtySet = new DirtySet();
    return createIds(this.groups.size);
  }

  /** Adds each group of `source` to the group whose keys `getKey` returns. */
  *merge(
    source: Aggregation,
    getKey = (groupId: number, level: number): Scalar => source.groups.getKey(groupId, level),
  ): Task {
    const { groups } = this;
    const groupMap = new Int32Array(source.groups.size);
    yield* forEachIndex(groupMap.length, (id) => (groupMap[id] = groups.getId((level) => getKey(id, level))));
    this.#resize();
    this.dirtySet?.addAll(groupMap, groupMap.length, groups.size);
    for (const [index, accumulator] of this.accumulators.entries())
      yield* mergeAccumulator(accumulator, source.accumulators[index]!, groupMap, groupMap.length);
    this.runningTotals = undefined;
    checkMemory(this.getByteLength(), this.plan.limits.memoryBytes);
    source.groups.nullCounts.forEach((count, level) => (groups.nullCounts[level]! += count));
    this.rowCount += source.rowCount;
  }

  /** Returns the same rows in their final groups. */
  *finalize(): Task<Aggregation> {
    if (!this.#isProvisional) return this;
    const finalKeys: (readonly Scalar[])[] = [];
    for (const level of this.plan.groupers.keys()) finalKeys.push(yield* this.#finalizeKeys(level));
    const finalized = new Aggregation(this.plan, false);
    yield* finalized.merge(
      this,
      (groupId, level) => finalKeys[level]![this.groups.getKeyId(groupId, level)]!,
    );
    return finalized;
  }

  /** Returns the final key for each key id of a level. */
  *#finalizeKeys(level: number): Task<readonly Scalar[]> {
    const { groups, plan } = this;
    const { definition, params } = plan.groupers[level]!;
    const { keys } = groups.keyIndexes[level]!;
    if (!definition.createKeyFinalizer) return keys;
    const counts = this.accumulators[plan.rowCountAccumulatorIndex!]!;
    const rowCounts = new Float64Array(keys.length);
    yield* forEachIndex(groups.size, (id) => (rowCounts[groups.getKeyId(id, level)]! += counts.getCount(id)));
    const sortedIds = yield* sortIds(createIds(keys.length), [{ keys }]);
    const finalizeKey = definition.createKeyFinalizer(
      this.rowCount - (rowCounts[groups.keyIndexes[level]!.nullId] ?? 0),
      params,
    );
    const finalKeys = yield* collectItems<Scalar>(keys.length, () => null);
    yield* forEachIndex(keys.length, (index) => {
      const id = sortedIds[index]!;
      if (keys[id] !== null) finalKeys[id] = finalizeKey(rowCounts[id]!);
    });
    return finalKeys;
  }

  /**
   * Returns each accumulator over all groups as one. Before the final flush it omits those that only aggregates of
   * class `none` read. The final flush always merges, so that a resumed run gives the same bits.
   */
  *getTotals(isFinal: boolean): Task<readonly (Accumulator | undefined)[]> {
    const { plan, accumulators, groups } = this;
    if (plan.groupers.length === 0) return accumulators;
    if (this.runningTotals && !isFinal) return this.runningTotals;
    const totals = new Array<Accumulator | undefined>(accumulators.length);
    let entryCount = groups.size;
    for (const call of plan.aggregates) {
      const index = call.accumulatorIndex;
      if (totals[index] || !(isFinal || isLive(call))) continue;
      totals[index] = yield* this.mergeGroups(index);
      entryCount += accumulators[index]!.bufferedValueCount;
    }
    if (entryCount > MAX_REMERGED_ENTRIES) this.runningTotals = totals;
    return totals;
  }

  /** Returns a new accumulator with all groups of the one at `index` merged into group 0. */
  protected *mergeGroups(index: number): Task<Accumulator> {
    const { type, params } = this.plan.accumulators[index]!;
    const { size } = this.groups;
    const total = new type(params);
    total.resize(1);
    yield* mergeAccumulator(total, this.accumulators[index]!, getZeroGroupIds(size), size);
    return total;
  }

  /** The keys of the returned object are a stored format. */
  serialize(): unknown {
    const { groups, plan } = this;
    return {
      rows: this.rowCount,
      nullKeys: [...groups.nullCounts],
      keys: plan.groupers.map((_, level) =>
        Array.from({ length: groups.size }, (_key, id) => groups.getKey(id, level)),
      ),
      banks: Object.fromEntries(
        plan.accumulators.map(({ key }, index) => [key, this.accumulators[index]!.serialize()]),
      ),
    };
  }

  deserialize(state: unknown): void {
    const { groups, plan } = this;
    const {
      rows,
      nullKeys,
      keys,
      banks: accumulatorStates,
    } = state as Record<string, Record<string, unknown>>;
    const keyColumns = readList(keys, plan.groupers.length).map((column) => readKeys(column));
    for (let id = 0; id < (keyColumns[0]?.length ?? 0); id++)
      assertState(groups.getId((level) => keyColumns[level]![id]!) === id, 'distinct group keys');
    const zone = new TimeZone(plan.timeZone);
    for (const [level, { definition, params }] of plan.groupers.entries()) {
      const isValidKey = (key: Scalar): boolean =>
        key === null ||
        params.op === 'category' ||
        (typeof key === 'number' && definition.getLabel?.(key, params, zone) !== null);
      assertState(groups.keyIndexes[level]!.keys.every(isValidKey), `keys of the ${params.op} grouper`);
      assertState(keyColumns[level]!.length === groups.size, 'one key for each group');
    }
    this.#resize();
    groups.nullCounts.splice(0, Infinity, ...readIndexes(nullKeys, Infinity, keyColumns.length));
    this.rowCount = readIndexes([rows], Infinity)[0]!;
    plan.accumulators.forEach(({ key }, index) =>
      this.accumulators[index]!.deserialize(accumulatorStates![key]),
    );
  }
}

function* mergeAccumulator(
  target: Accumulator,
  source: Accumulator,
  groupMap: Int32Array,
  groupCount: number,
): Task {
  if (target.supportsRangeMerge)
    yield* forEachSlice(groupCount, (start, end) => target.merge(source, groupMap, start, end));
  else target.merge(source, groupMap);
}
