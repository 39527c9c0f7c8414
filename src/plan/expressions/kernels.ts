import type { BatchView } from '../../components/batch-view.ts';
import { fillNullMask, getCell, type Column } from '../../core/columns.ts';

/*
 * Loops over whole columns. Arithmetic and comparisons take their operator as data and branch on it inside the
 * loop: that branch is always predicted, whereas a function per operator would box each of its arguments.
 */

export const ARITHMETIC = ['+', '-', '*', '/', '%'];

/** A result that is not finite, as after a division by zero, is null. Adding 0 turns -0 into 0. */
export const toFiniteOrNaN = (result: number): number => (result - result === 0 ? result + 0 : NaN);

/** `operator` is an index of `ARITHMETIC`. */
export function applyArithmetic(
  batch: BatchView,
  operator: number,
  left: Float64Array,
  right: Float64Array,
): Float64Array {
  const { rowCount } = batch;
  const output = batch.allocateFloat64();
  for (let row = 0; row < rowCount; row++) {
    const leftValue = left[row]!;
    const rightValue = right[row]!;
    let result: number;
    if (operator === 0) result = leftValue + rightValue;
    else if (operator === 1) result = leftValue - rightValue;
    else if (operator === 2) result = leftValue * rightValue;
    else result = operator === 3 ? leftValue / rightValue : leftValue % rightValue;
    output[row] = toFiniteOrNaN(result);
  }
  return output;
}

/** Applies a function of one or two numbers. The result is null if an argument is. */
export function applyFunction(
  batch: BatchView,
  apply: (...args: number[]) => number,
  left: Float64Array,
  right?: Float64Array,
): Float64Array {
  const output = batch.allocateFloat64();
  for (let row = 0; row < batch.rowCount; row++) {
    const isNull = Number.isNaN(left[row]) || Number.isNaN(right?.[row]);
    output[row] = isNull ? NaN : toFiniteOrNaN(right ? apply(left[row]!, right[row]!) : apply(left[row]!));
  }
  return output;
}

/** The result of a comparison, as 0 or 1, when the left operand is less, equal and greater. With a null it is 0. */
export type Outcomes = readonly [less: number, equal: number, greater: number];

export const COMPARISONS = new Map<string, Outcomes>([
  ['<', [1, 0, 0]],
  ['<=', [1, 1, 0]],
  ['>', [0, 0, 1]],
  ['>=', [0, 1, 1]],
  ['==', [0, 1, 0]],
]);

export function getOutcome(
  left: number,
  right: number,
  less: number,
  equal: number,
  greater: number,
): number {
  return (+(left < right) & less) | (+(left === right) & equal) | (+(left > right) & greater);
}

export function compareNumbers(
  batch: BatchView,
  [less, equal, greater]: Outcomes,
  left: Float64Array,
  right: Float64Array,
): Int32Array {
  const { rowCount } = batch;
  const mask = batch.allocateInt32();
  for (let row = 0; row < rowCount; row++)
    mask[row] = getOutcome(left[row]!, right[row]!, less, equal, greater);
  return mask;
}

export function toMask(batch: BatchView, results: readonly unknown[]): Int32Array {
  const mask = batch.allocateInt32();
  for (let row = 0; row < results.length; row++) mask[row] = +(results[row] === true);
  return mask;
}

export function invertMask(batch: BatchView, mask: Int32Array): Int32Array {
  const { rowCount } = batch;
  const inverted = batch.allocateInt32();
  for (let row = 0; row < rowCount; row++) inverted[row] = mask[row]! ^ 1;
  return inverted;
}

export const getNullMask = (batch: BatchView, column: Column): Int32Array =>
  fillNullMask(column, batch.rowCount, batch.allocateInt32());

/** Takes each row's cell from the next unused row of `ifTrue` or of `ifFalse`, according to `mask`. */
export function interleaveColumns(
  batch: BatchView,
  mask: Int32Array,
  ifTrue: Column,
  ifFalse: Column,
): Column {
  const { rowCount } = batch;
  let [trueRow, falseRow] = [0, 0];
  if (ifTrue.type === 'float64' && ifFalse.type === 'float64') {
    const values = batch.allocateFloat64();
    for (let row = 0; row < rowCount; row++)
      values[row] = mask[row] ? ifTrue.values[trueRow++]! : ifFalse.values[falseRow++]!;
    return { type: 'float64', values };
  }
  const values = new Array<unknown>(rowCount);
  for (let row = 0; row < rowCount; row++)
    values[row] = mask[row] ? getCell(ifTrue, trueRow++) : getCell(ifFalse, falseRow++);
  return { type: 'mixed', values };
}
