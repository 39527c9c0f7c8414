import { DASHBOARD_CODES } from './dashboards.ts';
import { FILE_CODES } from './files.ts';
import { HTTP_CODES } from './http.ts';
import { READ_CODES } from './reads.ts';
import { REQUEST_CODES } from './requests.ts';
import { STREAM_CODES } from './streams.ts';
import { TABLE_CODES } from './tables.ts';
import { WATCH_CODES } from './watch.ts';
import { WORKFLOW_CODES } from './workflows.ts';

/** Every error code with its meaning. The manifest and docs/errors.md are made from this. */
export const ERROR_CODES = {
  ...READ_CODES,
  ...FILE_CODES,
  ...REQUEST_CODES,
  ...TABLE_CODES,
  ...STREAM_CODES,
  ...HTTP_CODES,
  ...WATCH_CODES,
  ...DASHBOARD_CODES,
  ...WORKFLOW_CODES,
} as const;

/** The `code` of a `TideError`. `manifest().errorCodes` describes each one. */
export type ErrorCode = keyof typeof ERROR_CODES;
