import { ensureCapacity } from '../../core/typed-arrays.ts';
import type { AccumulatorParams } from '../accumulators/accumulator.ts';
import { addProducts, CoMomentAccumulator, XX, YY } from '../accumulators/co-moments.ts';
import { addPowers, CENTER, HigherMomentAccumulator } from '../accumulators/moments.ts';
import type { BatchView } from '../batch-view.ts';
import type { MarkStale, RetractableAccumulator } from './retractable.ts';
import { RetractableSums } from './sums.ts';

/** With this factor the relative error stays below about 2e-13 times the square root of a group's count. */
const MAX_ERROR_FACTOR = 1000;

/**
 * Tracks the rounding error that retractions leave in a sum of even powers. Each one adds an error of about
 * `Number.EPSILON` times the largest value that the sum has had, and such errors add up like a random walk.
 */
class ErrorBounds {
  /** For each group: the peak of the sum, and the number of retractions. */
  #state = new Float64Array(0);

  recordPeak(groupId: number, sum: number): void {
    const state = (this.#state = ensureCapacity(this.#state, 2 * groupId + 2));
    state[2 * groupId] = Math.max(state[2 * groupId]!, sum);
  }

  /** Counts a retraction, and returns whether `centralSum` is still accurate. It is not after an overflow. */
  checkRetraction(groupId: number, centralSum: number, count: number): boolean {
    const state = this.#state;
    const error = state[2 * groupId]! * Math.sqrt(++state[2 * groupId + 1]! / count);
    return error < Infinity && error <= MAX_ERROR_FACTOR * centralSum;
  }

  resetGroup(groupId: number): void {
    this.#state.fill(0, 2 * groupId, 2 * groupId + 2);
  }

  getByteLength(): number {
    return this.#state.byteLength;
  }
}

/**
 * Subtracts the powers of a retracted value. A group is recomputed when cancellation has cost it its accuracy, as
 * when an outlier leaves or its remaining values are all equal.
 */
export class RetractableMoments extends HigherMomentAccumulator implements RetractableAccumulator {
  protected override readonly width: number;
  protected override readonly order: 2 | 4;
  readonly #sums: RetractableSums;
  readonly #squareErrors = new ErrorBounds();
  readonly #fourthPowerErrors = new ErrorBounds();
  readonly #markStale: MarkStale;

  constructor(params: AccumulatorParams, markStale: MarkStale, order: 2 | 4) {
    super(params);
    this.order = order;
    this.width = CENTER + 1 + order;
    this.#sums = new RetractableSums(params, markStale);
    this.#markStale = markStale;
  }

  override resize(groupCount: number): void {
    super.resize(groupCount);
    this.#sums.resize(groupCount);
  }

  override update(batch: BatchView, groupIds: Int32Array): void {
    super.update(batch, groupIds);
    this.#sums.update(batch, groupIds);
    this.#copyExactSums(groupIds, batch.rowCount);
  }

  retract(batch: BatchView, groupIds: Int32Array): void {
    const { state, width } = this;
    const values = batch.getNumbers(this.field);
    this.#sums.retract(batch, groupIds);
    for (let row = 0; row < batch.rowCount; row++) {
      if (Number.isNaN(values[row])) continue;
      const groupId = groupIds[row]!;
      this.#recordPeaks(groupId * width);
      addPowers(state, groupId * width, values[row]!, -1, this.order === 4);
      const count = state[groupId * width]!;
      if (count === 0) this.#resetPowers(groupId);
      else if (
        !this.#squareErrors.checkRetraction(groupId, this.getM2(groupId), count) ||
        (this.order === 4 && !this.#fourthPowerErrors.checkRetraction(groupId, this.getM4(groupId), count))
      )
        this.#markStale(groupId);
    }
    this.#copyExactSums(groupIds, batch.rowCount);
  }

  protected override recenter(base: number, first: number): void {
    this.#recordPeaks(base);
    super.recenter(base, first);
  }

  #recordPeaks(base: number): void {
    this.#squareErrors.recordPeak(base / this.width, this.getPowerSum(base, 2));
    if (this.order === 4) this.#fourthPowerErrors.recordPeak(base / this.width, this.getPowerSum(base, 4));
  }

  #copyExactSums(groupIds: Int32Array, rowCount: number): void {
    const { state, width } = this;
    for (let row = 0; row < rowCount; row++) {
      state[groupIds[row]! * width + 1] = this.#sums.getSum(groupIds[row]!);
      state[groupIds[row]! * width + 2] = 0;
    }
  }

  #resetPowers(groupId: number): void {
    super.resetGroup(groupId);
    this.#squareErrors.resetGroup(groupId);
    this.#fourthPowerErrors.resetGroup(groupId);
  }

  override resetGroup(groupId: number): void {
    this.#resetPowers(groupId);
    this.#sums.resetGroup(groupId);
  }

  override getByteLength(): number {
    const errorByteLength = this.#squareErrors.getByteLength() + this.#fourthPowerErrors.getByteLength();
    return super.getByteLength() + this.#sums.getByteLength() + errorByteLength;
  }
}

/** As `RetractableMoments`. The error of the co-moment is bounded by those of the two sums of squares. */
export class RetractableCoMoments extends CoMomentAccumulator implements RetractableAccumulator {
  readonly #xErrors = new ErrorBounds();
  readonly #yErrors = new ErrorBounds();
  readonly #markStale: MarkStale;

  constructor(params: AccumulatorParams, markStale: MarkStale) {
    super(params);
    this.#markStale = markStale;
  }

  retract(batch: BatchView, groupIds: Int32Array): void {
    const [ys, xs] = [batch.getNumbers(this.field), batch.getNumbers(this.by)];
    for (let row = 0; row < batch.rowCount; row++) {
      if (Number.isNaN(xs[row]) || Number.isNaN(ys[row])) continue;
      const groupId = groupIds[row]!;
      this.#recordPeaks(groupId);
      addProducts(this.state, groupId * this.width, xs[row]!, ys[row]!, -1);
      const count = this.getCount(groupId);
      if (count === 0) this.resetGroup(groupId);
      else if (
        !this.#xErrors.checkRetraction(groupId, this.getM2By(groupId), count) ||
        !this.#yErrors.checkRetraction(groupId, this.getM2(groupId), count)
      )
        this.#markStale(groupId);
    }
  }

  protected override recenter(groupId: number, firstX: number, firstY: number): void {
    this.#recordPeaks(groupId);
    super.recenter(groupId, firstX, firstY);
  }

  #recordPeaks(groupId: number): void {
    this.#xErrors.recordPeak(groupId, this.state[groupId * this.width + XX]!);
    this.#yErrors.recordPeak(groupId, this.state[groupId * this.width + YY]!);
  }

  override resetGroup(groupId: number): void {
    super.resetGroup(groupId);
    this.#xErrors.resetGroup(groupId);
    this.#yErrors.resetGroup(groupId);
  }

  override getByteLength(): number {
    return super.getByteLength() + this.#xErrors.getByteLength() + this.#yErrors.getByteLength();
  }
}
