import { checkMemory } from '../core/memory-budget.ts';

/** Arrays that are reused for each batch, since allocating a typed array costs as much as filling it. */
class ScratchPool<Items extends ArrayLike<unknown>> {
  readonly #arrays: Items[] = [];
  #usedCount = 0;
  readonly #createArray: (length: number, previousLength: number) => Items;

  constructor(createArray: (length: number, previousLength: number) => Items) {
    this.#createArray = createArray;
  }

  /** Returns an array of at least `length` items with arbitrary contents. It is valid until `reset`. */
  allocate(length: number): Items {
    const array = this.#arrays[this.#usedCount];
    const previousLength = array?.length ?? 0;
    return (this.#arrays[this.#usedCount++] =
      array && array.length >= length
        ? array
        : this.#createArray(Math.max(length, 2 * previousLength), previousLength));
  }

  reset(): void {
    this.#usedCount = 0;
  }
}

/** One pool for each type of column array. */
export class ScratchPools {
  readonly int32 = this.#createPool(4, (length) => new Int32Array(length));
  readonly float64 = this.#createPool(8, (length) => new Float64Array(length));
  readonly mixed = this.#createPool(8, (length) => new Array<unknown>(length).fill(null));
  byteLength = 0;
  readonly #maxByteLength: number;

  /** Each node of an expression takes an array for each batch, so a large request can reach `maxByteLength`. */
  constructor(maxByteLength = Infinity) {
    this.#maxByteLength = maxByteLength;
  }

  #createPool<Items extends ArrayLike<unknown>>(
    itemBytes: number,
    createArray: (length: number) => Items,
  ): ScratchPool<Items> {
    return new ScratchPool((length, previousLength) => {
      checkMemory((this.byteLength += itemBytes * (length - previousLength)), this.#maxByteLength);
      return createArray(length);
    });
  }

  reset(): void {
    this.int32.reset();
    this.float64.reset();
    this.mixed.reset();
  }
}

const SHARED_ZERO_COUNT = 1 << 16;
let sharedZeros: Int32Array | undefined;

/** Returns group id 0 for each of `rowCount` rows. The array is shared and must not be modified. */
export function getZeroGroupIds(rowCount: number): Int32Array {
  if (rowCount > SHARED_ZERO_COUNT) return new Int32Array(rowCount);
  return (sharedZeros ??= new Int32Array(SHARED_ZERO_COUNT));
}
