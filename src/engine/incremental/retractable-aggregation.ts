import type { Accumulator } from '../../components/accumulators/accumulator.ts';
import type { FrequencyTable } from '../../components/accumulators/frequency-table.ts';
import type { BatchView } from '../../components/batch-view.ts';
import {
  createRetractableAccumulator,
  type RetractableAccumulator,
} from '../../components/retraction/index.ts';
import { getZeroGroupIds } from '../../components/scratch-pool.ts';
import { ensureCapacity } from '../../core/typed-arrays.ts';
import type { Plan } from '../../plan/plan.ts';
import { AggregateOperator } from '../aggregate-operator.ts';
import type { AggregateResult } from '../aggregate-result.ts';
import type { OperatorOutput } from '../plan-operator.ts';
import { SLICE_LENGTH, type Task } from '../task.ts';
import { GroupMembers } from './group-members.ts';
import { KeyForms } from './key-forms.ts';
import { getRowId, isRetraction, type RowReader } from './row-source.ts';

/** An accumulator, with the groups that it must recompute from their rows. */
interface TrackedAccumulator {
  readonly accumulator: RetractableAccumulator;
  readonly staleIds: Set<number>;
}

function createTrackedAccumulator({ type, params }: Plan['accumulators'][number]): TrackedAccumulator {
  const staleIds = new Set<number>();
  return {
    accumulator: createRetractableAccumulator(type, params, (groupId) => void staleIds.add(groupId)),
    staleIds,
  };
}

/** An aggregation that also accepts retractions. An empty group keeps its id, and is not in the result. */
export class RetractableAggregation extends AggregateOperator {
  override readonly isAppendOnly = false;
  #nonEmptyGroupCount = 0;
  #rowCounts = new Int32Array(0);
  /** For each level: how many groups that are not empty have each key id, and how many key ids have any. */
  readonly #keyUsage: { groupCounts: Int32Array; keyCount: number }[];
  readonly #tracked: readonly TrackedAccumulator[];
  /** The accumulators that are always recomputed. A custom one may depend on the order of its rows. */
  readonly #recomputed: readonly TrackedAccumulator[];
  /** For `components`: each accumulator over all rows. One that is always recomputed is merged from its groups instead. */
  readonly #totals: readonly (TrackedAccumulator | undefined)[];
  /** Created when a group is first recomputed, which most requests never need. */
  #members: GroupMembers | undefined;
  readonly #keyForms: KeyForms[] = [];
  #maxSequence = -Infinity;
  readonly #reader: RowReader;

  constructor(plan: Plan, result: AggregateResult, reader: RowReader) {
    const tracked = plan.accumulators.map(createTrackedAccumulator);
    super(
      plan,
      result,
      tracked.map(({ accumulator }) => accumulator),
    );
    this.#reader = reader;
    this.#tracked = tracked;
    this.#recomputed = tracked.filter(
      (_, index) => plan.accumulators[index]!.type.retraction === 'recompute',
    );
    this.#keyUsage = plan.groupers.map(() => ({ groupCounts: new Int32Array(0), keyCount: 0 }));
    const hasTotals = plan.output.components && plan.groupers.length > 0;
    this.#totals = hasTotals
      ? plan.accumulators.map((planned) =>
          planned.type.retraction === 'recompute' ? undefined : createTrackedAccumulator(planned),
        )
      : [];
    this.runningTotals = this.#totals.map((total) => total?.accumulator);
    for (const total of this.runningTotals) total?.resize(1);
    for (const [level, { params }] of plan.groupers.entries())
      if (params.op === 'category')
        this.#keyForms.push(new KeyForms(this.groups.keyIndexes[level]!, params.field!, reader));
    for (const { params, accumulatorIndex } of plan.aggregates) {
      const { keyIndex } = this.accumulators[accumulatorIndex] as FrequencyTable;
      if (params.op === 'mode') this.#keyForms.push(new KeyForms(keyIndex, params.field!, reader));
    }
  }

  get emptyGroupCount(): number {
    return this.groups.size - this.#nonEmptyGroupCount;
  }

  /** Returns true if the result would show a key in another form than its first row has. Only a rebuild corrects that. */
  hasStaleKey(): boolean {
    return this.#keyForms.some((keyForms) => keyForms.hasStaleKey());
  }

  override getByteLength(): number {
    let byteLength = super.getByteLength() + (this.#members?.getByteLength() ?? 0);
    for (const keyForms of this.#keyForms) byteLength += keyForms.getByteLength();
    return byteLength;
  }

  override hasGroup(groupId: number): boolean {
    return this.#rowCounts[groupId]! > 0 || this.plan.groupers.length === 0;
  }

  override getKeyCount(level: number): number {
    return this.#keyUsage[level]!.keyCount;
  }

  override push(batch: BatchView): Int32Array {
    const weight = isRetraction(batch) ? -1 : 1;
    const groupIds = weight > 0 ? super.push(batch) : this.#retract(batch);
    const rowCounts = (this.#rowCounts = ensureCapacity(this.#rowCounts, this.groups.size));
    for (const keyForms of this.#keyForms) keyForms.push(batch);
    const members = this.#members;
    const recomputed = this.#recomputed;
    const boundaryCount = weight > 0 ? 1 : 0;
    for (let row = 0; row < batch.rowCount; row++) {
      const groupId = groupIds[row]!;
      if ((rowCounts[groupId]! += weight) === boundaryCount) this.#countGroup(groupId, weight);
    }
    for (let row = 0; members && row < batch.rowCount; row++) {
      if (weight > 0) members.add(groupIds[row]!, getRowId(batch, row));
      else members.delete(groupIds[row]!, getRowId(batch, row));
    }
    for (let row = 0; weight > 0 && recomputed.length > 0 && row < batch.rowCount; row++) {
      const sequence = this.#reader.getSequence(getRowId(batch, row));
      if (sequence > this.#maxSequence) this.#maxSequence = sequence;
      else for (const { staleIds } of recomputed) staleIds.add(groupIds[row]!);
    }
    return groupIds;
  }

  #retract(batch: BatchView): Int32Array {
    const groupIds = this.groups.getIds(batch);
    this.dirtySet?.addAll(groupIds, batch.rowCount, this.groups.size);
    for (const { accumulator } of this.#tracked) accumulator.retract(batch, groupIds);
    for (const total of this.#totals) total?.accumulator.retract(batch, getZeroGroupIds(batch.rowCount));
    this.rowCount -= batch.rowCount;
    return groupIds;
  }

  /** Counts a group that has received its first row, for a `weight` of 1, or lost its last, for -1. */
  #countGroup(groupId: number, weight: number): void {
    this.#nonEmptyGroupCount += weight;
    for (let level = 0; level < this.#keyUsage.length; level++) {
      const usage = this.#keyUsage[level]!;
      const keyId = this.groups.getKeyId(groupId, level);
      usage.groupCounts = ensureCapacity(usage.groupCounts, keyId + 1);
      if ((usage.groupCounts[keyId]! += weight) === (weight > 0 ? 1 : 0)) usage.keyCount += weight;
    }
  }

  /** Call it after a scan in order of first insertion, which leaves no group stale. */
  clearStaleGroups(): void {
    for (const tracked of [...this.#tracked, ...this.#totals]) tracked?.staleIds.clear();
  }

  override flush(isFinal: boolean): Task<OperatorOutput> {
    this.#recomputeStaleGroups();
    return super.flush(isFinal);
  }

  #recomputeStaleGroups(): void {
    for (const tracked of this.#tracked) if (tracked.staleIds.size > 0) this.#recomputeGroups(tracked);
    for (const total of this.#totals) {
      if (!total?.staleIds.size) continue;
      total.accumulator.resetGroup(0);
      for (const batch of this.#reader.scan())
        total.accumulator.update(batch, getZeroGroupIds(batch.rowCount));
      total.staleIds.clear();
    }
  }

  #recomputeGroups({ accumulator, staleIds }: TrackedAccumulator): void {
    const reader = this.#reader;
    const members = (this.#members ??= this.#indexMembers());
    const rowIds: number[] = [];
    const groupIds: number[] = [];
    for (const groupId of staleIds) {
      accumulator.resetGroup(groupId);
      for (const rowId of members
        .list(groupId)
        .sort((left, right) => reader.getSequence(left) - reader.getSequence(right))) {
        rowIds.push(rowId);
        groupIds.push(groupId);
      }
    }
    for (let start = 0; start < rowIds.length; start += SLICE_LENGTH) {
      const slice = (ids: number[]): Int32Array => new Int32Array(ids.slice(start, start + SLICE_LENGTH));
      accumulator.update(reader.read(slice(rowIds)), slice(groupIds));
    }
    staleIds.clear();
  }

  #indexMembers(): GroupMembers {
    const { groups } = this;
    const members = new GroupMembers();
    const nullCounts = [...groups.nullCounts];
    for (const batch of this.#reader.scan()) {
      const groupIds = groups.getIds(batch);
      for (let row = 0; row < batch.rowCount; row++) members.add(groupIds[row]!, getRowId(batch, row));
    }
    // `getIds` counted the null keys of these rows a second time.
    groups.nullCounts.splice(0, Infinity, ...nullCounts);
    return members;
  }

  override *getTotals(): Task<readonly Accumulator[]> {
    if (this.plan.groupers.length === 0) return this.accumulators;
    const totals: Accumulator[] = [];
    for (let index = 0; index < this.#totals.length; index++)
      totals.push(this.#totals[index]?.accumulator ?? (yield* this.mergeGroups(index)));
    return totals;
  }
}
