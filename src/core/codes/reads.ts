/** Errors of options, reads and operators. */
export const READ_CODES = {
  INVALID_OPTION: 'An option or argument is unknown, of the wrong type or out of range.',
  MISSING_STOP: 'Pages completed without a stop, so the read is incomplete.',
  MISSING_PAGE: 'An RxJS operator dropped, repeated or reordered a page of a read.',
  INVALID_PAGE: 'An RxJS operator rewrote a page as if it were a record, or `fromBatches` received no array.',
  SOURCE_SWITCHED:
    'Another source replaced a read that was in progress, as after `switchMap` or `catchError`.',
  UNEXPECTED_ARRAY: 'A plain value is an array where a record is expected. Use `fromBatches`.',
  NO_ANSWER: 'A read stopped before its store had ever responded.',
  FUNCTION_THREW: 'A callback threw. `details.offset` is the offset of the record, and `cause` is the error.',
  MANY_PRODUCERS: '`latestAttempt` received a second producer, and has no `producerId` option.',
  ASYNC_FUNCTION: 'A callback returned a promise where a value is needed.',
  BUFFER_OVERFLOW: 'A source without backpressure exceeded the `maxBuffered` of `iterate`.',
  SOURCE_CHANGED: 'The source changed while it was read, between passes, or since a state was saved.',
  NOT_REPEATABLE:
    'The operation must read the source again, or from an offset, and the source does not support that.',
  NOT_SERIALIZABLE: 'A value has no lossless JSON form, so it cannot be hashed, sized or stored.',
} as const;
