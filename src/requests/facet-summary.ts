import { addCompensated, getCompensatedSum } from '../components/accumulators/sums.ts';
import { toNumber } from '../components/coercion.ts';
import { getBinIndex, getBinEdge } from '../components/groupers/values.ts';
import { createRequestError, type Scalar } from '../core/schema.ts';

export interface ValueCount<Value extends Scalar = Scalar> {
  readonly value: Value;
  readonly count: number;
}

/** The most frequent values of a field. `n` counts its values, and `nNull` its nulls. */
export interface ValuesFacet<Value extends Scalar = Scalar> {
  readonly kind: 'values';
  readonly n: number;
  readonly nNull: number;
  readonly distinct: number;
  /** The most frequent first, and then in key order. */
  readonly values: readonly ValueCount<Value>[];
}

/** The range, mean and histogram of a numeric field. `n` counts its values, and `nNull` its nulls. */
export interface NumericFacet {
  readonly kind: 'numeric';
  readonly n: number;
  readonly nNull: number;
  readonly min: number | null;
  readonly max: number | null;
  readonly mean: number | null;
  /** Every bin from the minimum to the maximum. `from` is inclusive, and `to` is exclusive. */
  readonly histogram: readonly { readonly from: number; readonly to: number; readonly count: number }[];
}

/** The summary of one field. `kind` distinguishes the two types. */
export type Facet = ValuesFacet | NumericFacet;

interface FacetOptions {
  readonly kind?: Facet['kind'] | undefined;
  readonly top: number;
  readonly bins: number;
  readonly width?: number | undefined;
}

/** The result row of one value, or of a bin with the aggregates of its values. */
type FacetRow = ValueCount & { readonly sum?: number; readonly min?: number; readonly max?: number };

const MAX_BINS = 10_000;
/** Such as `#DIV/0!` or `#NAME?`, in any language. */
const SPREADSHEET_ERROR = /^#\S+[!?]$/;
/** Up to this many distinct numbers beside a word are an ordinal scale, such as 1, 2, 3 and `4+`. */
const MAX_SCALE_LENGTH = 10;

export const sumCounts = (counts: readonly ValueCount[]): number =>
  counts.reduce((sum, { count }) => sum + count, 0);

/** Returns the smallest width of 1, 2 or 5 times a power of ten that needs at most `binCount` bins. */
function chooseBinWidth(min: number, max: number, binCount: number): number {
  for (
    let power = max > min ? Math.floor(Math.log10(max / binCount - min / binCount)) : 0;
    power < 308;
    power++
  ) {
    const widths = [1, 2, 5].map((digit) => Number(`${digit}e${power}`));
    const width = widths.find(
      (candidate) => getBinIndex(max, candidate) - getBinIndex(min, candidate) < binCount,
    );
    if (width) return width;
  }
  return Number.MAX_VALUE;
}

function createNumericFacet(
  options: FacetOptions,
  rows: readonly FacetRow[],
  fieldIndex: number,
): NumericFacet {
  const numericRows = rows
    .map((row) => ({ ...row, value: toNumber(row.value) as number }))
    .filter(({ value }) => typeof value === 'number');
  const n = sumCounts(numericRows);
  const counts = { kind: 'numeric', n, nNull: sumCounts(rows) - n } as const;
  if (n === 0) return { ...counts, min: null, max: null, mean: null, histogram: [] };

  const sum = new Float64Array(2);
  let [min, max] = [Infinity, -Infinity];
  for (const row of numericRows) {
    addCompensated(sum, 0, row.sum ?? row.value * row.count);
    [min, max] = [Math.min(min, row.min ?? row.value), Math.max(max, row.max ?? row.value)];
  }
  const width = options.width ?? chooseBinWidth(min, max, options.bins);
  const firstBin = getBinIndex(min, width);
  const length = getBinIndex(max, width) - firstBin + 1;
  if (!(length <= MAX_BINS))
    throw createRequestError(
      ['fields', fieldIndex, 'width'],
      `values from ${min} to ${max} would need more than ${MAX_BINS} bins.`,
    );
  const histogram = Array.from({ length }, (_, bin) => ({
    from: getBinEdge(firstBin + bin, width),
    to: getBinEdge(firstBin + bin + 1, width),
    count: 0,
  }));
  for (const row of numericRows)
    histogram[getBinIndex(row.min ?? row.value, width) - firstBin]!.count += row.count;
  return { ...counts, min, max, mean: getCompensatedSum(sum, 0) / n, histogram };
}

/** Returns the invalid values of a numeric field: spreadsheet errors, and words in under a tenth of its cells. */
export function findTypeMismatches(counts: readonly ValueCount[]): ValueCount[] {
  const numbers: ValueCount[] = [];
  const mismatches: ValueCount[] = [];
  for (const entry of counts) {
    const number = toNumber(entry.value);
    if (number !== null) (typeof number === 'number' ? numbers : mismatches).push(entry);
  }
  if (numbers.length === 0 || mismatches.length === 0) return [];
  const wordCount = sumCounts(mismatches.filter(({ value }) => !SPREADSHEET_ERROR.test(String(value))));
  const isMeasure =
    wordCount === 0 || (numbers.length > MAX_SCALE_LENGTH && wordCount * 9 < sumCounts(numbers));
  // A leading zero indicates an identifier, such as a ZIP code.
  return isMeasure && !numbers.some(({ value }) => /^0\d/.test(String(value))) ? mismatches : [];
}

/** Builds the facet of the field at `fieldIndex` from the count of each of its values, in key order. */
export function createFacet(options: FacetOptions, counts: readonly ValueCount[], fieldIndex: number): Facet {
  const isNumber = ({ value }: ValueCount): boolean => typeof value === 'number';
  const isNumeric =
    counts.some(isNumber) && counts.every((entry) => isNumber(entry) || toNumber(entry.value) === null);
  if (options.kind ? options.kind === 'numeric' : options.width || isNumeric)
    return createNumericFacet(options, counts, fieldIndex);
  const values = counts.filter(({ value }) => value !== null).sort((left, right) => right.count - left.count);
  const n = sumCounts(values);
  return {
    kind: 'values',
    n,
    nNull: sumCounts(counts) - n,
    distinct: values.length,
    values: values.slice(0, options.top || Infinity),
  };
}
