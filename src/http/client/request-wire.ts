// The wire format of `processRemote`. A connection begins with a `start` event. A `patch` event is a `ChunkPatch`, as
// in a worker. A `chunk` event is a complete chunk, for a client that does not have the previous one.
import type { EmitMode, RunState } from '../../plan/result-types.ts';
import type { StartOptions } from '../../stores/start.ts';

/** Queries share the body of one HTTP request, so the size of each is limited. */
export const MAX_REQUEST_BYTES = 64 * 1024;

export interface RemoteQuery {
  readonly request: unknown;
  readonly start: StartOptions;
  /** The events are the same for deltas, but the server checks that the request supports them. */
  readonly emit?: EmitMode | undefined;
  /** The stream's `id` on an earlier connection, to detect that it was deleted and created again. */
  readonly id?: string | undefined;
  /** For a request that emits `append` chunks: the last state received on an earlier connection. */
  readonly resume?: RunState | undefined;
}

export interface StartEvent {
  /** Absent while the stream does not exist. */
  readonly id?: string | undefined;
  /** The start position, with `from: 'now'` resolved to an offset. */
  readonly start: StartOptions;
  /** The column order of this query, if it differs from that of the shared scan. */
  readonly columns?: readonly string[] | undefined;
  /** The columns that identify a result row. Absent if the request does not aggregate. */
  readonly keyColumns?: readonly string[] | undefined;
}
