/** Run-length encodes ascending offsets as (skip, take) pairs: 3, 4, 5, 9 becomes 3, 3, 3, 1. */
export function toRanges(offsets: readonly number[]): number[] {
  const ranges: number[] = [];
  let next = 0;
  for (const offset of offsets) {
    if (offset === next && ranges.length > 0) ranges[ranges.length - 1]!++;
    else ranges.push(offset - next, 1);
    next = offset + 1;
  }
  return ranges;
}

/** Reading through a gap of up to a page is cheaper than starting another read. */
const MAX_GAP = 1000;

/** Decodes ranges to offsets, grouped so that one read fetches each group. */
export function toReadBatches(ranges: readonly number[]): number[][] {
  const batches: number[][] = [];
  let next = 0;
  for (let index = 0; index < ranges.length; index += 2) {
    const [skip, take] = [ranges[index]!, ranges[index + 1]!];
    if (index === 0 || skip > MAX_GAP) batches.push([]);
    next += skip;
    for (const end = next + take; next < end; next++) batches.at(-1)!.push(next);
  }
  return batches;
}
