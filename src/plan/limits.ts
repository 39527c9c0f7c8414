import { ENTRY_WEIGHT } from '../components/accumulators/accumulator.ts';
import { TideError } from '../core/errors.ts';
import { countValidator, checkOptions } from '../core/options.ts';

/** The resource limits of one request. A request that exceeds one fails. */
export interface RequestLimits {
  /** The estimated memory of all groups, aggregates, buffers and result rows. Default: 2 GiB. */
  readonly memoryBytes?: number | undefined;
  /** Default: 2,000,000. */
  readonly groups?: number | undefined;
  /**
   * Numbers buffered for percentiles and ranks. A distinct value counts as 8, and a row as 8 plus its fields.
   * Default: 100,000,000.
   */
  readonly bufferedValues?: number | undefined;
  /** In characters. Default: 10,000. */
  readonly expressionLength?: number | undefined;
  /** Default: 200. */
  readonly expressionDepth?: number | undefined;
}

export type ResolvedLimits = Readonly<Record<keyof RequestLimits, number>>;

export const DEFAULT_LIMITS: ResolvedLimits = {
  memoryBytes: 2 ** 31,
  groups: 2_000_000,
  bufferedValues: 100_000_000,
  expressionLength: 10_000,
  expressionDepth: 200,
};

export function resolveLimits(limits: RequestLimits = {}): ResolvedLimits {
  const validators = Object.fromEntries(Object.keys(DEFAULT_LIMITS).map((name) => [name, countValidator]));
  checkOptions<object>('limits', limits, validators);
  const provided = Object.entries(limits).filter(([, limit]) => limit !== undefined);
  return { ...DEFAULT_LIMITS, ...Object.fromEntries(provided) };
}

/** Returns the size of `rows` in the units of `limits.bufferedValues`, estimated from the first row. */
export function countBufferedValues(rows: readonly unknown[]): number {
  const [first] = rows;
  return rows.length * (ENTRY_WEIGHT + (typeof first === 'object' ? Object.keys(first ?? {}).length : 0));
}

export function checkBufferedValues(valueCount: number, { bufferedValues: limit }: ResolvedLimits): void {
  if (valueCount <= limit) return;
  const message = `The request has to buffer more than ${limit} values. Use approxPercentile or approxDistinct, filter or limit the rows, or raise limits.bufferedValues.`;
  throw new TideError('TOO_MANY_VALUES', message, { limit, option: 'maxValues' });
}
