/** Errors of streams in workflows. A workflow meets each code as the `type` of an `ApplicationFailure`. */
export const WORKFLOW_CODES = {
  UNKNOWN_FUNCTION: 'A workflow passed a closure, or a name that the worker has not registered.',
  RESULT_TOO_LARGE: 'A call in a workflow would have put more than 1 MiB into History.',
  NO_PLUGIN: 'The worker, or its workflow bundle, was created without `StreamsPlugin`.',
} as const;
