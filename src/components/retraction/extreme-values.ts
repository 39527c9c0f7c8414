import { compareNumbers, SortedMultiset } from './sorted-multiset.ts';

const INITIAL_CAPACITY = 128;
/** Growing this fast bounds the number of recomputations of a group whose minimum is always the one deleted. */
const CAPACITY_GROWTH = 8;

/**
 * The lowest and the highest numbers of a multiset. Those in a gap between them are only counted, so that most
 * changes to a large multiset cost two comparisons.
 */
export class ExtremeValues extends SortedMultiset<number> {
  /** The exclusive bounds of the gap. They are NaN while it has no values. */
  #gapStart = NaN;
  #gapEnd = NaN;
  #gapCount = 0;
  #capacity = INITIAL_CAPACITY;

  constructor() {
    super(compareNumbers);
  }

  /** False once all values on one side of the gap are deleted. All values must then be added again, after `reset`. */
  get hasExtremes(): boolean {
    return (
      this.#gapCount === 0 ||
      (this.size > 0 && this.getMin() <= this.#gapStart && this.getMax() >= this.#gapEnd)
    );
  }

  override add(value: number): void {
    if (value > this.#gapStart && value < this.#gapEnd) this.#gapCount++;
    else super.add(value);
    if (this.size > this.#capacity) this.#widenGap();
  }

  override delete(value: number): void {
    if (!(value > this.#gapStart && value < this.#gapEnd)) super.delete(value);
    else if (--this.#gapCount === 0) this.#gapStart = this.#gapEnd = NaN;
  }

  /** Deletes all values, and retains more of those that follow. */
  reset(): void {
    this.clear();
    this.#gapStart = this.#gapEnd = NaN;
    this.#gapCount = 0;
    this.#capacity *= CAPACITY_GROWTH;
  }

  #widenGap(): void {
    const values = this.toArray();
    const [low, high] = [values[this.#capacity / 4]!, values.at(-1 - this.#capacity / 4)!];
    const start = this.#gapStart < low ? this.#gapStart : low;
    const end = this.#gapEnd > high ? this.#gapEnd : high;
    this.clear();
    for (const value of values) if (value <= start || value >= end) super.add(value);
    this.#gapCount += values.length - this.size;
    if (this.#gapCount > 0) [this.#gapStart, this.#gapEnd] = [start, end];
    // Duplicates of a bound are all retained.
    if (this.size > 0.75 * this.#capacity) this.#capacity *= 2;
  }
}
