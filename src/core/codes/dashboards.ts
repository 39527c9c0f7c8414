/** Errors of workers and dashboards. */
export const DASHBOARD_CODES = {
  WORKER_FAILED: 'A worker did not load, threw outside any request, or has stopped responding.',
} as const;
