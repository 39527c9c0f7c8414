import type { Mergeability } from '../components/mergeability.ts';
import type { StopReason } from '../core/page.ts';
import type { OverlayResult } from './overlays.ts';
import type { Row } from './request-types.ts';

export interface AggregateComponent {
  readonly mergeability: Mergeability;
  readonly n: number;
  readonly nNull: number;
  /** `value` and the operator's statistics, over all groups. Null for class `none` until the last chunk. */
  readonly operator: Readonly<Record<string, unknown>> | null;
}

export interface GrouperComponent {
  readonly mergeability: Mergeability;
  readonly field: string;
  /** The name of its column. */
  readonly label: string;
  readonly totalN: number;
  readonly nNull: number;
  /** `keys` is the number of distinct keys. Null for class `none` until the last chunk. */
  readonly operator: { readonly keys: number } | null;
}

export interface FilterComponent {
  /** `'where'`, or the filter's operator. */
  readonly op: string;
  readonly field?: string;
  readonly nIn: number;
  readonly nOut: number;
}

/** The execution statistics of a result. */
export interface Components {
  /** Rows read, and rows that passed the filters. */
  readonly run: { readonly total: number; readonly filtered: number };
  readonly filters: readonly FilterComponent[];
  readonly groups: readonly GrouperComponent[];
  readonly aggregate: Readonly<Record<string, AggregateComponent>>;
}

/** Values or records that the run skipped: their count, and a message about the first. */
export interface Issue {
  readonly code:
    | 'INVALID_VALUE'
    | 'UNKNOWN_COLUMN'
    | 'MALFORMED_JSON'
    | 'LATE_RECORD'
    | 'FUTURE_RECORD'
    | 'MISSING_TIME'
    | 'CHECKPOINT_DISCARDED'
    | 'CHECKPOINT_NOT_SAVED';
  /** Empty for an issue of a checkpoint or of a malformed line. */
  readonly field: string;
  readonly count: number;
  readonly message: string;
}

/** The state of a run, as plain JSON. Keys other than these are internal. */
export interface RunState {
  readonly version: number;
  readonly requestHash: string;
  readonly lastOffset: number;
  readonly identity: string | null;
}

/** The final result of a request. */
export interface Result<Of = Row> {
  readonly rows: readonly Of[];
  /** Absent with `return.components: false`. */
  readonly components?: Components;
  readonly overlays: Readonly<Record<string, OverlayResult>>;
  /** The values and records that were skipped. */
  readonly issues: readonly Issue[];
  readonly stop: StopReason;
  /** The offset of the last record consumed. */
  readonly lastOffset: number;
  /** Present with `{ state: true }`. */
  readonly state?: RunState;
}

/** One emission of a running request. Only the last has `stop`. */
export interface Chunk<Of = Row> extends Omit<Result<Of>, 'overlays' | 'stop'> {
  /** With `snapshot`, `rows` is the full result so far. With `append` it is the new rows only. */
  readonly kind: 'snapshot' | 'append';
  /** The index of the chunk in its run, from 0. */
  readonly sequence: number;
  /** The fraction of the input consumed, over all passes. It stays 0 until the end for a source of unknown size. */
  readonly progress: number;
  /** More records are known to be waiting, so the result is not current yet. */
  readonly behind?: true;
  /** With a `window` that has had a record: the event times that the result covers, in epoch milliseconds. The end is exclusive. */
  readonly windowStart?: number;
  readonly windowEnd?: number;
  /** `stop` and `returned` are on the last chunk only. */
  readonly stop?: StopReason;
  /** On the last chunk, and on every snapshot of a request that has overlays. One on a column of class `none` is only on the last. */
  readonly overlays?: Result['overlays'];
  /** What `return` applied: the columns, if they are known without reading, and the precision. */
  readonly returned?: { readonly columns: readonly string[] | null; readonly precision: number | null };
}

/** The chunk of `{ emit: 'deltas' }`. Apply `deletes`, then `upserts`, by group key. Neither list is ordered. */
export interface DeltaChunk<Of = Row> extends Omit<Chunk<Of>, 'kind' | 'rows'> {
  readonly kind: 'delta';
  /** The result rows that are new or changed. */
  readonly upserts: readonly Of[];
  /** The last emitted version of each row that has left the result. */
  readonly deletes: readonly Of[];
}

/** Whether a request emits all of its result rows each time, or only those that changed. */
export type EmitMode = 'snapshots' | 'deltas';

export interface EmitOptions<Emit extends EmitMode = EmitMode> {
  /** With `'deltas'`, each chunk has only the rows that changed. Default: `'snapshots'`. */
  readonly emit?: Emit | undefined;
}

/** The type of chunk for a value of the `emit` option. */
export type EmittedChunk<Of = Row, Emit extends EmitMode = EmitMode> = Emit extends 'deltas'
  ? DeltaChunk<Of>
  : Chunk<Of>;

/** Consecutive unchanged rows of the previous snapshot. */
export type RowRange = readonly [start: number, count: number];

/** A new or changed row, or a range of unchanged rows. The rows of a snapshot are never arrays. */
export type Edit = Row | RowRange;

/** The difference between two consecutive results of a request: the engine's only output. */
export interface ResultDelta {
  /**
   * Concatenated, the edits are the new snapshot. They are only the upserted rows, with no ranges, for a request
   * of kind `append`, and may be so for one that runs with `emit: 'deltas'`.
   */
  readonly edits: readonly Edit[];
  /** The last emitted version of each row that has left the result. Absent if there are none. */
  readonly deletes?: readonly Row[] | undefined;
}

/** A chunk with a delta in place of its rows. It survives JSON and `structuredClone`, and is a wire format. */
export interface ChunkPatch extends Omit<Chunk, 'rows'>, ResultDelta {}
