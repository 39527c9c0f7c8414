/** Errors of streams and stores. */
export const STREAM_CODES = {
  INVALID_NAME: 'A stream or namespace name is empty, too long, or has a control character or a `..` part.',
  INVALID_BODY: 'A body does not match the schema of its stream.',
  RECORD_TOO_LARGE: 'A body is above the size limit of one record.',
  BATCH_TOO_LARGE: 'The bodies of one append, or of one stage, are above their size limit.',
  LIMIT_EXCEEDED:
    'A stream has the maximum number of producers, pins or fork generations, or a workflow call exceeds a History limit.',
  STREAM_NOT_FOUND: 'The stream does not exist.',
  STREAM_GONE: 'The stream was deleted, and its name is reserved while forks of it exist.',
  STREAM_CLOSED: 'The stream is closed, so nothing more can be appended.',
  STREAM_ABORTED:
    'The stream was closed with an error, which is in `details.reason`, and its records have been read.',
  STREAM_IMPORTING: 'An import of the stream is running or was interrupted.',
  STREAM_FULL: 'The append would exceed the `maxRecords` or `maxBytes` of the stream.',
  STREAM_PINNED: 'A consumer has pinned records that the call would remove.',
  SETTINGS_CONFLICT: 'The stream exists with other settings.',
  OFFSET_CONFLICT: 'The next offset of the stream is not `expectedOffset`.',
  SEQUENCE_CONFLICT: "A producer's batch is neither its next one nor a resend of its last.",
  TOKEN_CONFLICT: "An append's ordering token does not sort after the last one.",
  PRODUCER_FENCED: 'A higher attempt of this producer has written.',
  PRODUCER_FINISHED: 'This attempt of the producer has finished.',
  STAGE_NOT_FOUND: 'Nothing is staged under this key: it was discarded, or its lease expired.',
  RANGE_UNAVAILABLE:
    'The offset is outside the retained range, from `floor` to `head`, or the stream was deleted or rolled back since the last read.',
  APPENDER_FULL: 'An appender received records faster than its store writes them.',
  CODEC_FAILED: "The store's `codec` threw, or returned invalid data. `cause` is its error.",
  STORE_CLOSED: 'The store was closed.',
  STORE_FULL: 'The disk, or the memory of Redis, is full. Nothing was written.',
  STORE_FORMAT: 'The data was written in a newer format, or is not a store.',
  STORE_FAILED: 'The store rejected the call or cannot be opened. `cause` is its own error.',
  STORE_UNAVAILABLE: 'The store did not respond. A write may or may not have been stored.',
} as const;
