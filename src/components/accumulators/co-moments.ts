import type { BatchView } from '../batch-view.ts';
import { FixedAccumulator } from './fixed-accumulator.ts';
import { RECENTER_FACTOR } from './moments.ts';

const RECENTER_COUNT = 1;
const CENTER_X = 2;
const CENTER_Y = 3;
const X = 4;
const Y = 5;
export const XX = 6;
export const YY = 7;
const XY = 8;
const WIDTH = 9;

function moveCenter(state: Float64Array, base: number, centerX: number, centerY: number): void {
  const [count, sumX, sumY] = [state[base]!, state[base + X]!, state[base + Y]!];
  const shiftX = state[base + CENTER_X]! - centerX;
  const shiftY = state[base + CENTER_Y]! - centerY;
  state[base + XX]! += shiftX * (2 * sumX + count * shiftX);
  state[base + YY]! += shiftY * (2 * sumY + count * shiftY);
  state[base + XY]! += shiftX * sumY + shiftY * sumX + count * shiftX * shiftY;
  state[base + X]! += count * shiftX;
  state[base + Y]! += count * shiftY;
  state[base + CENTER_X] = centerX;
  state[base + CENTER_Y] = centerY;
}

/** Adds a pair to the count and the sums or, with a `sign` of -1, subtracts it. */
export function addProducts(
  state: Float64Array,
  base: number,
  valueX: number,
  valueY: number,
  sign: number,
): void {
  const x = valueX - state[base + CENTER_X]!;
  const y = valueY - state[base + CENTER_Y]!;
  state[base]! += sign;
  state[base + X]! += sign * x;
  state[base + Y]! += sign * y;
  state[base + XX]! += sign * x * x;
  state[base + YY]! += sign * y * y;
  state[base + XY]! += sign * x * y;
}

/** Least squares of `field` (y) on `by` (x), over the rows that have both. Centered as `MomentAccumulator` is. */
export class CoMomentAccumulator extends FixedAccumulator {
  static readonly id = 'coMoments';
  static readonly retraction = 'inverse';
  protected readonly width = WIDTH;

  update(batch: BatchView, groupIds: Int32Array): void {
    const { state } = this;
    const { rowCount } = batch;
    const ys = batch.getNumbers(this.field);
    const xs = batch.getNumbers(this.by);
    for (let row = 0; row < rowCount; row++) {
      if (xs[row] !== xs[row] || ys[row] !== ys[row]) continue;
      const base = groupIds[row]! * WIDTH;
      if (state[base]! >= state[base + RECENTER_COUNT]!) this.recenter(groupIds[row]!, xs[row]!, ys[row]!);
      addProducts(state, base, xs[row]!, ys[row]!, 1);
    }
  }

  protected recenter(groupId: number, firstX: number, firstY: number): void {
    const { state } = this;
    const base = groupId * WIDTH;
    if (state[base] === 0) state.set([firstX, firstY], base + CENTER_X);
    else moveCenter(state, base, this.getMeanBy(groupId), this.getMean(groupId));
    state[base + RECENTER_COUNT] = Math.max(state[base]!, 1) * RECENTER_FACTOR;
  }

  protected override mergeGroup(base: number, source: Float64Array, sourceBase: number): void {
    const { state } = this;
    const [targetCount, sourceCount] = [state[base]!, source[sourceBase]!];
    if (sourceCount === 0) return;
    const scratch = source.slice(sourceBase, sourceBase + WIDTH);
    if (targetCount === 0) state.set(scratch.subarray(CENTER_X, X), base + CENTER_X);
    const getMergedCenter = (center: number, sum: number): number =>
      state[base + center]! +
      (state[base + sum]! + scratch[sum]! + sourceCount * (scratch[center]! - state[base + center]!)) /
        (targetCount + sourceCount);
    const [centerX, centerY] = [getMergedCenter(CENTER_X, X), getMergedCenter(CENTER_Y, Y)];
    moveCenter(state, base, centerX, centerY);
    moveCenter(scratch, 0, centerX, centerY);
    for (let index = X; index < WIDTH; index++) state[base + index]! += scratch[index]!;
  }

  #getCenteredProduct(groupId: number, product: number, left: number, right: number): number {
    const { state } = this;
    const base = groupId * WIDTH;
    return state[base + product]! - (state[base + left]! * state[base + right]!) / state[base]!;
  }

  getMean(groupId: number): number {
    return (
      this.state[groupId * WIDTH + CENTER_Y]! + this.state[groupId * WIDTH + Y]! / this.getCount(groupId)
    );
  }

  getMeanBy(groupId: number): number {
    return (
      this.state[groupId * WIDTH + CENTER_X]! + this.state[groupId * WIDTH + X]! / this.getCount(groupId)
    );
  }

  getM2(groupId: number): number {
    return this.#getCenteredProduct(groupId, YY, Y, Y);
  }

  getM2By(groupId: number): number {
    return this.#getCenteredProduct(groupId, XX, X, X);
  }

  getCoMoment(groupId: number): number {
    return this.#getCenteredProduct(groupId, XY, X, Y);
  }

  getSlope(groupId: number): number {
    return this.getCoMoment(groupId) / this.getM2By(groupId);
  }
}
