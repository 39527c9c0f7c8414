const SLAB_BYTES = 2 ** 15;

let slab = /* @__PURE__ */ new ArrayBuffer(0);
let usedBytes = 0;

interface TypedArrayConstructor<TypedArray> {
  new (buffer: ArrayBuffer, offset: number, length: number): TypedArray;
  readonly BYTES_PER_ELEMENT: number;
}

/** Allocates a zeroed typed array. Small arrays share a buffer, since creating one costs more than reading ten rows. */
export function allocateArray<TypedArray>(
  Type: TypedArrayConstructor<TypedArray>,
  length: number,
): TypedArray {
  const size = Math.ceil((length * Type.BYTES_PER_ELEMENT) / 8) * 8;
  if (size > SLAB_BYTES / 4) return new Type(new ArrayBuffer(size), 0, length);
  if (usedBytes + size > slab.byteLength) [slab, usedBytes] = [new ArrayBuffer(SLAB_BYTES), 0];
  usedBytes += size;
  return new Type(slab, usedBytes - size, length);
}
