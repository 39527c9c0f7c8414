/** Returns `items` if its capacity is at least `length`, or else a copy with at least twice the capacity. */
export function ensureCapacity<Items extends Float64Array | Int32Array | Uint16Array | Uint8Array>(
  items: Items,
  length: number,
  allocate?: (capacity: number) => Items,
): Items {
  if (length <= items.length) return items;
  const capacity = Math.max(length, items.length * 2);
  const larger = allocate?.(capacity) ?? new (items.constructor as new (length: number) => Items)(capacity);
  if (items.length > 0) larger.set(items);
  return larger;
}

/** Returns how many bytes `ensureCapacity` would add to `items`. */
export function getGrowthByteLength(items: Float64Array | Int32Array | Uint8Array, length: number): number {
  return length <= items.length ? 0 : Math.max(length - items.length, items.length) * items.BYTES_PER_ELEMENT;
}
