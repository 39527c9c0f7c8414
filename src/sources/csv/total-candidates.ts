import { getLabel, isTotal } from '../tabular/summary-labels.ts';
import type { CsvDialect } from './dialect.ts';
import type { Records } from './records.ts';

export type LabelSearch = Pick<CsvDialect, 'labelColumns' | 'totalWordColumns'>;

/**
 * Returns the first record in `[start, end)` whose cell in `column` starts or ends like a total word, or `end`.
 * Every record of a file passes through this loop, so it compares two words and decodes nothing.
 */
function findTotalBytes(
  { bounds, rowStarts, buffer: { view } }: Records,
  column: number,
  start: number,
  end: number,
): number {
  for (let row = start | 0; row < end; row++) {
    const cell = (rowStarts[row]! + column) | 0;
    const from = (bounds[cell]! + 1) | 0;
    let to = bounds[(cell + 1) | 0]!;
    if (((to - from) | 0) < 5) continue;
    let head = view.getInt32(from, true);
    if ((head & 0xff) <= 42) {
      // Skip spaces, quotes, asterisks and parentheses on both sides.
      let first = from;
      while (view.getUint8(first) <= 42 && to - first > 5) first++;
      while (view.getUint8(to - 1) <= 42 && to - first > 5) to--;
      head = view.getInt32(first, true);
    }
    head |= 0x20202020;
    const tail = view.getInt32((to - 4) | 0, true) | 0x20202020;
    // "tota", "subt", "gesa" and "summ"; "otal", "tal:" and "umme".
    if (head === 0x61746f74 || head === 0x74627573 || head === 0x61736567 || head === 0x6d6d7573) return row;
    if (tail === 0x6c61746f || tail === 0x3a6c6174 || tail === 0x656d6d75) return row;
  }
  return end;
}

/** Returns a function that finds the next record from `start` that is labeled as a total, or `records.count`. */
export function createCandidateFinder(
  records: Records,
  { labelColumns, totalWordColumns }: LabelSearch,
): (start: number) => number {
  // The next match of each column, so that no column is searched twice.
  const matches = labelColumns.map(() => -1);
  return (start) => {
    for (let from = start; ;) {
      let row = records.count;
      for (const [index, column] of labelColumns.entries()) {
        if (matches[index]! < from) matches[index] = findTotalBytes(records, column, from, records.count);
        row = Math.min(row, matches[index]!);
      }
      if (row === records.count || isTotal(getLabel(records, row, totalWordColumns))) return row;
      from = row + 1;
    }
  };
}
