/** Errors of requests. */
export const REQUEST_CODES = {
  INVALID_REQUEST:
    'A request is malformed. `details.path` is the location, and `details.nearest` a similar valid name, if any.',
  TOO_MANY_GROUPS: 'A request created more groups than `limits.groups`.',
  TOO_MANY_VALUES: 'A request buffered more values than `limits.bufferedValues`.',
  MEMORY_LIMIT_EXCEEDED:
    'A request needs more memory than `limits.memoryBytes`, or the requests of a server together need more than `requests.memoryBytes`. `details.scope` says which.',
  NOT_MERGEABLE: 'These states cannot be merged into a correct result.',
  INVALID_STATE: 'A saved state is corrupt, has a newer format, or belongs to another request.',
  BROKEN_LAW: '`checkComponentLaws` found an input for which an aggregator violates a law.',
} as const;
