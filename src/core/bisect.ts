/** Returns the first index in `[from, to)` for which `isPast` is true, or else `to`. `isPast` must be monotonic. */
export function bisect(from: number, to: number, isPast: (index: number) => boolean): number {
  let [low, high] = [from, to];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (isPast(middle)) high = middle;
    else low = middle + 1;
  }
  return low;
}
