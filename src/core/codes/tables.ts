/** Errors of live tables. */
export const TABLE_CODES = {
  MISSING_KEY: 'A row for a keyed table has no usable value in a field of its key.',
  INVALID_CHANGE: 'A value for a table is not a row or a change, or its time is invalid for `retention`.',
  TABLE_CLOSED: 'A query began on a table that was closed.',
} as const;
