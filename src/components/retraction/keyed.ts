import type { Scalar } from '../../core/schema.ts';
import { ensureCapacity } from '../../core/typed-arrays.ts';
import type { AccumulatorParams } from '../accumulators/accumulator.ts';
import { DistinctSumAccumulator, SUM } from '../accumulators/distinct-sums.ts';
import { FrequencyTable, MODE_COUNT, MODE_KEY_ID } from '../accumulators/frequency-table.ts';
import { DISTINCT_COUNT } from '../accumulators/keyed-accumulator.ts';
import type { BatchView } from '../batch-view.ts';
import type { KeyIndex } from '../key-index.ts';
import type { PairIndex } from '../pair-index.ts';
import { ExactSums } from './exact-sums.ts';
import type { MarkStale, RetractableAccumulator } from './retractable.ts';

const MIN_SWEEP_INTERVAL = 1024;

/** Counts the rows of each entry of a keyed accumulator, lists the entries of each group, and frees unused ones. */
class EntryTracker {
  #rowCounts = new Float64Array(0);
  /** Doubly linked lists of the entries that have rows. A link is an entry plus one, or 0. */
  #heads = new Int32Array(0);
  #nextLinks = new Int32Array(0);
  #previousLinks = new Int32Array(0);
  #sweepThreshold = MIN_SWEEP_INTERVAL;
  readonly #keyIndex: KeyIndex;
  readonly #entries: PairIndex;

  constructor(keyIndex: KeyIndex, entries: PairIndex) {
    this.#keyIndex = keyIndex;
    this.#entries = entries;
  }

  getRowCount(entry: number): number {
    return this.#rowCounts[entry] ?? 0;
  }

  /** Adds `change` to the row count of an entry, and returns the new count. */
  addRows(entry: number, change: number): number {
    const groupId = this.#entries.leftIds[entry]!;
    const rowCounts = (this.#rowCounts = ensureCapacity(this.#rowCounts, entry + 1));
    const heads = (this.#heads = ensureCapacity(this.#heads, groupId + 1));
    const nextLinks = (this.#nextLinks = ensureCapacity(this.#nextLinks, entry + 1));
    const previousLinks = (this.#previousLinks = ensureCapacity(this.#previousLinks, entry + 1));
    if (rowCounts[entry] === 0) {
      nextLinks[entry] = heads[groupId]!;
      previousLinks[entry] = 0;
      if (heads[groupId]! > 0) previousLinks[heads[groupId]! - 1] = entry + 1;
      heads[groupId] = entry + 1;
    }
    if ((rowCounts[entry]! += change) === 0) {
      const [next, previous] = [nextLinks[entry]!, previousLinks[entry]!];
      if (next > 0) previousLinks[next - 1] = previous;
      if (previous > 0) nextLinks[previous - 1] = next;
      else heads[groupId] = next;
    }
    return rowCounts[entry]!;
  }

  /** Returns the entries of a group that have rows. */
  getEntries(groupId: number): number[] {
    const entries: number[] = [];
    for (let link = this.#heads[groupId] ?? 0; link > 0; link = this.#nextLinks[link - 1]!)
      entries.push(link - 1);
    return entries;
  }

  resetGroup(groupId: number): void {
    for (const entry of this.getEntries(groupId)) this.addRows(entry, -this.getRowCount(entry));
  }

  /** Frees the entries that have no rows, and the keys that have no entries. */
  sweepIfDue(): void {
    const entries = this.#entries;
    const keyIndex = this.#keyIndex;
    if (entries.count + keyIndex.count < this.#sweepThreshold) return;
    const usedKeys = new Uint8Array(keyIndex.keys.length);
    for (let entry = 0; entry < entries.size; entry++)
      if (this.getRowCount(entry) > 0) usedKeys[entries.rightIds[entry]!] = 1;
    entries.sweep((entry) => this.getRowCount(entry) > 0);
    keyIndex.sweep((keyId) => usedKeys[keyId] === 1);
    // A sweep visits every id, including the free ones, so the next waits for a proportional number of insertions.
    this.#sweepThreshold =
      MIN_SWEEP_INTERVAL + entries.count + keyIndex.count + (entries.size + keyIndex.keys.length) / 2;
  }

  getByteLength(): number {
    return this.#rowCounts.byteLength + this.#heads.byteLength + 2 * this.#nextLinks.byteLength;
  }
}

export class RetractableFrequencyTable extends FrequencyTable implements RetractableAccumulator {
  readonly #tracker = new EntryTracker(this.keyIndex, this.entries);
  /** The groups whose mode lost a row. It is searched for again when it is read. */
  readonly #unknownModeGroupIds = new Set<number>();

  override update(batch: BatchView, groupIds: Int32Array, sign = 1): void {
    this.#tracker.sweepIfDue();
    super.update(batch, groupIds, sign);
  }

  retract(batch: BatchView, groupIds: Int32Array): void {
    this.update(batch, groupIds, -1);
  }

  protected override addEntry(groupId: number, keyId: number, amount: number): void {
    const { state } = this;
    const base = groupId * this.width;
    const entry = this.entries.getId(groupId, keyId);
    const count = (this.amounts[entry] = this.#tracker.addRows(entry, amount));
    if (count === 0 || count === amount) state[base + DISTINCT_COUNT]! += amount;
    if (amount > 0) this.offerMode(base, keyId, count);
    else if (keyId === state[base + MODE_KEY_ID]) this.#unknownModeGroupIds.add(groupId);
  }

  protected override hasEntry(entry: number): boolean {
    return this.#tracker.getRowCount(entry) > 0;
  }

  #findMode(groupId: number): void {
    if (!this.#unknownModeGroupIds.delete(groupId)) return;
    const base = groupId * this.width;
    this.state[base + MODE_COUNT] = 0;
    for (const entry of this.#tracker.getEntries(groupId))
      this.offerMode(base, this.entries.rightIds[entry]!, this.amounts[entry]!);
  }

  override getMode(groupId: number): Scalar {
    this.#findMode(groupId);
    return super.getMode(groupId);
  }

  override getModeCount(groupId: number): number {
    this.#findMode(groupId);
    return super.getModeCount(groupId);
  }

  override resetGroup(groupId: number): void {
    super.resetGroup(groupId);
    this.#tracker.resetGroup(groupId);
  }

  override getByteLength(): number {
    return super.getByteLength() + this.#tracker.getByteLength();
  }
}

/** While all rows of a key have the same value, the order of the rows has no effect. Otherwise it recomputes. */
export class RetractableDistinctSums extends DistinctSumAccumulator implements RetractableAccumulator {
  readonly #tracker = new EntryTracker(this.keyIndex, this.entries);
  readonly #exactSums = new ExactSums();
  /** For each entry, 1 if its rows have had different values. */
  #conflicts = new Uint8Array(0);
  readonly #markStale: MarkStale;

  constructor(params: AccumulatorParams, markStale: MarkStale) {
    super(params);
    this.#markStale = markStale;
  }

  override update(batch: BatchView, groupIds: Int32Array, sign = 1): void {
    this.#tracker.sweepIfDue();
    super.update(batch, groupIds, sign);
  }

  retract(batch: BatchView, groupIds: Int32Array): void {
    this.update(batch, groupIds, -1);
  }

  protected override addEntry(groupId: number, keyId: number, value: number, sign = 1): void {
    const { state, amounts } = this;
    const base = groupId * this.width;
    const entry = this.entries.getId(groupId, keyId);
    const conflicts = (this.#conflicts = ensureCapacity(this.#conflicts, entry + 1));
    const rowCount = this.#tracker.addRows(entry, sign);
    if (rowCount === 0 || rowCount === sign) {
      if (sign > 0) [amounts[entry], conflicts[entry]] = [value, 0];
      state[base + DISTINCT_COUNT]! += sign;
      this.#exactSums.add(state, base + SUM, sign * amounts[entry]!);
      if (sign < 0 && !Number.isFinite(state[base + SUM])) this.#markStale(groupId);
    } else if (sign > 0 ? value !== amounts[entry] : conflicts[entry]) {
      conflicts[entry] = 1;
      this.#markStale(groupId);
    }
  }

  protected override hasEntry(entry: number): boolean {
    return this.#tracker.getRowCount(entry) > 0;
  }

  override resetGroup(groupId: number): void {
    super.resetGroup(groupId);
    this.#tracker.resetGroup(groupId);
    this.#exactSums.reset(groupId * this.width + SUM);
  }

  override getByteLength(): number {
    const ownByteLength =
      this.#tracker.getByteLength() + this.#exactSums.getByteLength() + this.#conflicts.byteLength;
    return super.getByteLength() + ownByteLength;
  }
}
