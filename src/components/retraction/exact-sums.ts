import { OBJECT_BYTES } from '../../core/byte-length.ts';
import { getRoundingError } from '../accumulators/sums.ts';

/** Adds `value` to an expansion: nonoverlapping doubles in ascending magnitude, whose exact sum is its value. */
function growExpansion(expansion: number[], value: number): void {
  let [sum, length] = [value, 0];
  for (const part of expansion) {
    const error = getRoundingError(sum, part);
    if (error !== 0) expansion[length++] = error;
    sum += part;
  }
  expansion.length = length;
  if (sum !== 0) expansion.push(sum);
}

/** Subtracts the approximate value of an expansion from it, and returns that value. */
function extractLeadingTerm(expansion: number[]): number {
  const term = expansion.reduce((sum, part) => sum + part, 0);
  growExpansion(expansion, -term);
  return term;
}

/**
 * Makes compensated sums exact, so that adding a value and then its negation restores the sum. What a sum and its
 * compensation cannot hold is kept here as a Shewchuk expansion. Only values of very different magnitudes need one.
 */
export class ExactSums {
  readonly #residues = new Map<number, number[]>();

  /** Adds `value` to the sum at `state[index]`, whose compensation is `state[index + 1]`. */
  add(state: Float64Array, index: number, value: number): void {
    const sum = state[index]!;
    const compensation = state[index + 1]!;
    const error = getRoundingError(sum, value);
    const residue = getRoundingError(compensation, error);
    state[index] = sum + value;
    state[index + 1] = compensation + error;
    if (residue !== 0 || (this.#residues.size > 0 && this.#residues.has(index)))
      this.#normalize(state, index, residue);
  }

  reset(index: number): void {
    this.#residues.delete(index);
  }

  getByteLength(): number {
    return 4 * OBJECT_BYTES * this.#residues.size;
  }

  /** Moves the two leading terms into `state`, so that reading or merging it needs no residue. */
  #normalize(state: Float64Array, index: number, residue: number): void {
    // After an overflow the sum stays infinite until its group is recomputed.
    if (!Number.isFinite(residue)) return;
    const expansion = this.#residues.get(index) ?? [];
    for (const part of [residue, state[index + 1]!, state[index]!]) growExpansion(expansion, part);
    state[index] = extractLeadingTerm(expansion);
    state[index + 1] = extractLeadingTerm(expansion);
    if (expansion.length > 0) this.#residues.set(index, expansion);
    else this.#residues.delete(index);
  }
}
