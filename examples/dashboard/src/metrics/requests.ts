import type { TideRequest } from 'rx-tide';

export interface Hit {
  readonly time: number;
  readonly route: string;
  readonly ms: number;
  readonly status: number;
  readonly visitor: number;
}

export const STEP_MS = 3000;

const window = { field: 'time', size: 5 * 60_000, step: STEP_MS };
const aggregate = {
  n: { op: 'count' },
  errors: { op: 'frequency', field: 'status', value: 500 },
  // An exact percentile needs every value at once. A sketch merges, so it can run in a window.
  p50: { op: 'approxPercentile', field: 'ms', p: 50 },
  p95: { op: 'approxPercentile', field: 'ms', p: 95 },
} as const;

export const totalsRequest = {
  window,
  aggregate: { ...aggregate, visitors: { op: 'approxDistinct', field: 'visitor' } },
} as const satisfies TideRequest;

export const seriesRequest = {
  window,
  groupBy: [{ op: 'range', field: 'time', width: STEP_MS }],
  aggregate,
} as const satisfies TideRequest;

export const routesRequest = {
  window,
  groupBy: ['route'],
  aggregate,
  sort: [{ field: 'n', desc: true }],
} as const satisfies TideRequest;
