import type { BatchView } from '../batch-view.ts';
import { addCompensated, getRoundingError, SumAccumulator } from './sums.ts';

/*
 * The sums are of powers of the distance to a center near the mean, which avoids catastrophic cancellation. The
 * center starts at the first value, and moves to the mean each time the count has grown eightfold. That is as stable
 * as Welford's method without a division per row. It depends only on the count, so batch sizes have no effect.
 */
export const RECENTER_FACTOR = 8;
/** The index of the count at which the center moves next. */
const RECENTER_COUNT = 3;
export const CENTER = 4;
/** The sum of the k-th powers is at `CENTER + k`. */
const SUM1 = 5;
const SUM2 = 6;
const SUM3 = 7;
const SUM4 = 8;

const scratch = new Float64Array(CENTER + 5);

/** Shifts the sums of powers to another center, by the binomial theorem. */
function moveCenter(state: Float64Array, base: number, order: number, center: number): void {
  const shift = state[base + CENTER]! - center;
  const moved = shift * state[base]!;
  const sum1 = state[base + SUM1]!;
  const sum2 = state[base + SUM2]!;
  if (order === 4) {
    const sum3 = state[base + SUM3]!;
    state[base + SUM4]! += shift * (4 * sum3 + shift * (6 * sum2 + shift * (4 * sum1 + moved)));
    state[base + SUM3]! += shift * (3 * sum2 + shift * (3 * sum1 + moved));
  }
  state[base + SUM2]! += shift * (2 * sum1 + moved);
  state[base + SUM1]! += moved;
  state[base + CENTER] = center;
}

/** Adds a value to the count and the sums of powers or, with a `sign` of -1, subtracts it. */
export function addPowers(
  state: Float64Array,
  base: number,
  value: number,
  sign: number,
  hasHigherMoments: boolean,
): void {
  const distance = value - state[base + CENTER]!;
  const square = distance * distance;
  state[base]! += sign;
  state[base + SUM1]! += sign * distance;
  state[base + SUM2]! += sign * square;
  if (!hasHigherMoments) return;
  state[base + SUM3]! += sign * square * distance;
  state[base + SUM4]! += sign * square * square;
}

/** `update` for a single group whose center does not move. The sums stay in registers, which is three times as fast. */
function updateSingleGroup(state: Float64Array, values: Float64Array, rowCount: number): void {
  const center = state[CENTER]!;
  let count = state[0]!;
  let sum = state[1]!;
  let compensation = state[2]!;
  let sum1 = state[SUM1]!;
  let sum2 = state[SUM2]!;
  for (let row = 0; row < rowCount; row++) {
    const value = values[row]!;
    if (value !== value) continue;
    const distance = value - center;
    count++;
    compensation += getRoundingError(sum, value);
    sum += value;
    sum1 += distance;
    sum2 += distance * distance;
  }
  state.set([count, sum, compensation, state[RECENTER_COUNT]!, center, sum1, sum2]);
}

/** Adds the sum of squared deviations to `SumAccumulator`. A request that needs both uses only this one. */
export class MomentAccumulator extends SumAccumulator {
  static override readonly id: string = 'moments';
  protected override readonly width: number = CENTER + 3;
  protected readonly order: 2 | 4 = 2;

  override update(batch: BatchView, groupIds: Int32Array): void {
    const { state, width } = this;
    const { rowCount } = batch;
    const values = batch.getNumbers(this.field);
    const hasHigherMoments = this.order === 4;
    if (this.groupCount === 1 && !hasHigherMoments && state[0]! + rowCount <= state[RECENTER_COUNT]!)
      return updateSingleGroup(state, values, rowCount);
    for (let row = 0; row < rowCount; row++) {
      const value = values[row]!;
      if (value !== value) continue;
      // The mask does not change the value, but lets V8 omit the overflow checks of the indexes below.
      const base = Math.imul(groupIds[row]!, width) & 0x3fffffff;
      if (state[base]! >= state[base + RECENTER_COUNT]!) this.recenter(base, value);
      addCompensated(state, base + 1, value);
      addPowers(state, base, value, 1, hasHigherMoments);
    }
  }

  protected recenter(base: number, first: number): void {
    const { state } = this;
    if (state[base] === 0) state[base + CENTER] = first;
    else moveCenter(state, base, this.order, state[base + CENTER]! + state[base + SUM1]! / state[base]!);
    state[base + RECENTER_COUNT] = Math.max(state[base]!, 1) * RECENTER_FACTOR;
  }

  protected override mergeGroup(base: number, source: Float64Array, sourceBase: number): void {
    const { state, order, width } = this;
    const targetCount = state[base]!;
    const sourceCount = source[sourceBase]!;
    if (sourceCount === 0) return;
    super.mergeGroup(base, source, sourceBase);
    for (let index = 0; index < width; index++) scratch[index] = source[sourceBase + index]!;
    if (targetCount === 0) state[base + CENTER] = scratch[CENTER]!;
    const centerDistance = scratch[CENTER]! - state[base + CENTER]!;
    const center =
      state[base + CENTER]! +
      (state[base + SUM1]! + scratch[SUM1]! + sourceCount * centerDistance) / (targetCount + sourceCount);
    moveCenter(state, base, order, center);
    moveCenter(scratch, 0, order, center);
    for (let index = SUM1; index < width; index++) state[base + index]! += scratch[index]!;
  }

  getM2(groupId: number): number {
    const { state } = this;
    const base = groupId * this.width;
    return Math.max(state[base + SUM2]! - (state[base + SUM1]! * state[base + SUM1]!) / state[base]!, 0);
  }

  /** `ddof` is 1 for a sample and 0 for a population. Returns NaN if the group has too few values. */
  getVariance(groupId: number, ddof: 0 | 1): number {
    const degreesOfFreedom = this.getCount(groupId) - ddof;
    // With the name `NaN` in place of `0 / 0`, V8 boxes the result.
    return degreesOfFreedom > 0 ? this.getM2(groupId) / degreesOfFreedom : 0 / 0;
  }

  /** Returns the sum of the second or fourth powers of the distances to the group's center. */
  protected getPowerSum(base: number, power: 2 | 4): number {
    return this.state[base + CENTER + power]!;
  }

  protected getCentralSum(groupId: number, power: number): number {
    scratch.set(this.state.subarray(groupId * this.width, (groupId + 1) * this.width));
    scratch[CENTER] = 0;
    moveCenter(scratch, 0, this.order, scratch[SUM1]! / scratch[0]!);
    return scratch[CENTER + power]!;
  }
}

/** Adds the sums of the third and fourth powers of the deviations. */
export class HigherMomentAccumulator extends MomentAccumulator {
  static override readonly id = 'higherMoments';
  protected override readonly width: number = CENTER + 5;
  protected override readonly order: 2 | 4 = 4;

  getM3(groupId: number): number {
    return this.getCentralSum(groupId, 3);
  }

  getM4(groupId: number): number {
    return this.getCentralSum(groupId, 4);
  }
}
