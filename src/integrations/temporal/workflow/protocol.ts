// The messages between a workflow and its worker. Activity names, results and the header are stored in History, so
// they must stay readable. Arguments of Local Activities are not stored.
import type { StopReason } from '../../../core/page.ts';
import type { Appended } from '../../../stores/index.ts';
import type { PipelineStep, PipelineTerminal } from '../../../stores/pipeline-runner.ts';

export interface Quota {
  readonly maxRecords?: number | undefined;
  readonly maxBytes?: number | undefined;
}

/** JSON has no Infinity, so null stands for it. */
export type JsonLimit = number | null;

export interface Target {
  readonly name: string;
  /** For a stream that the workflow owns. */
  readonly budget?: { readonly [Key in keyof Quota]?: JsonLimit } | undefined;
}

export type Argument =
  { readonly json?: unknown } | { readonly appender: Target; readonly live?: true | undefined };

export interface FunctionCall {
  readonly name: string;
  /** If present, the registered function is a factory, and is called with these. */
  readonly args?: readonly Argument[] | undefined;
}

export type Predicate = FunctionCall | { readonly expression: string };

export type Step = PipelineStep<FunctionCall, Predicate>;

export type Terminal =
  PipelineTerminal<FunctionCall, Predicate> | { readonly kind: 'process'; readonly request: unknown };

/** The run that owns a pin. A reset preserves all three fields. */
export interface Run {
  readonly firstRunId: string;
  readonly originalRunId: string;
  readonly startedAt: number;
}

export interface ReadInput {
  readonly stream: Target;
  readonly run: Run;
  readonly steps: readonly Step[];
  readonly end: Terminal;
  readonly after?: number | undefined;
  readonly until?: Predicate | undefined;
  readonly limits: { readonly [Key in 'maxRecords' | 'maxBytes' | 'idle' | 'timeout']?: JsonLimit };
  /** In the workflow's time. */
  readonly calledAt: number;
  /** The History bytes that the workflow reserved for the result of a waiting read. */
  readonly maxResultBytes?: number;
}

export interface PageInput {
  readonly stream: Target;
  readonly run: Run;
  readonly after?: number | undefined;
  /** The stream that `after` belongs to, once it is known. */
  readonly streamId?: string | undefined;
  readonly maxRecords: number;
  /** Whether the subscription has already yielded its `Done` page. */
  readonly isFinished: boolean;
}

export interface WaitInput {
  /** The name of the stream's generation. */
  readonly stream: string;
  readonly after: number;
  /** After the first record, the wait continues for `every` milliseconds or until `maxRecords` have arrived. */
  readonly every?: number | undefined;
  readonly maxRecords?: number | undefined;
}

/** The number of events and bytes in History when a workflow task started. The length identifies the task. */
export interface HistoryUsage {
  readonly length: number;
  readonly size: number;
}

/** A reference to staged records, which readers cannot see yet. */
export interface Staged {
  readonly stream: string;
  readonly key: string;
  /** The path from the plugin's store, for an appender of a namespace inside it. */
  readonly namespace?: string | undefined;
}

export interface ReadOutcome {
  readonly lastOffset: number;
  readonly stop: StopReason;
  readonly done?: boolean | undefined;
  readonly count?: number | undefined;
  readonly records?: readonly unknown[] | undefined;
  readonly value?: unknown;
  readonly staged?: readonly Staged[] | undefined;
  readonly streamId?: string | undefined;
  /** The workflow task has reached its limit of time or bytes, and must end before the next Local Activity. */
  readonly endsTask?: true | undefined;
  /** A page ended at the stream's tail. */
  readonly isAtTail?: true | undefined;
}

/** The result of a Local Activity whose read must run in a regular Activity. */
export interface Deferral {
  /** How many milliseconds of its timeout the read has left. */
  readonly deferredTimeout: JsonLimit;
}

/** The offsets of the last stage, and those of the stages before it, if any. */
export interface Published extends Appended {
  readonly previous?: readonly Appended[];
}

/** An outcome that refers to its records by offset. */
export interface ClaimCheck extends ReadOutcome {
  readonly stream: string;
  /** Pairs of how many offsets to skip and how many to take, from offset 0. */
  readonly ranges: readonly number[];
  readonly digest: string;
}

/**
 * A claim check is encoded as bytes, which every payload converter passes unchanged: this prefix, its JSON, a line
 * break and the records' JSON. The codec truncates it at the line break for History, and restores the rest.
 */
export const CLAIM_CHECK_PREFIX = 'rx-tide/1 ';

export interface Activities {
  rxTideRead(input: ReadInput, history: HistoryUsage): Promise<ReadOutcome | Uint8Array | Deferral>;
  /** A read as a regular Activity. Only a Local Activity can return records by reference, so `rxTideLoad` follows a claim check. */
  rxTideAwaitRead(input: ReadInput): Promise<ReadOutcome | ClaimCheck>;
  rxTideLoad(claimCheck: ClaimCheck): Promise<Uint8Array>;
  /** Returns null if the subscription has finished. */
  rxTidePage(input: PageInput, history: HistoryUsage): Promise<Uint8Array | null>;
  rxTideStage(input: {
    stream: Target;
    bodies: readonly unknown[];
    kind?: string | undefined;
  }): Promise<Staged>;
  rxTidePublish(staged: readonly Staged[]): Promise<Published>;
  rxTideClose(stream: Target): Promise<void>;
  /** Does nothing: waiting for it ends a workflow task. */
  rxTideCommit(input: undefined): Promise<void>;
  rxTideWait(input: WaitInput): Promise<void>;
}

/** A sink call adds no command to History, so it cannot break a replay. */
export type StreamSinks = { rxTide: { claimStream(target: Target): void } };

/** The limit of the arguments of a read, and of its result. */
export const MAX_PAYLOAD_BYTES = 2 ** 20;

/** The heartbeat timeout of activities that wait. It recovers a task that was lost before it reached a worker's lease. */
export const HEARTBEAT_TIMEOUT_MS = 30_000;

/** A run's position in a stream. */
export interface Cursor {
  readonly stream: string;
  /** The ID of a subscription. The cursor of other reads has none, and is propagated only once. */
  readonly id?: string | undefined;
  readonly streamId?: string | undefined;
  readonly after: number;
  readonly done?: boolean | undefined;
  /** With `false` it ends with its run. */
  readonly carry?: false | undefined;
}

/** The header in which cursors cross a continue-as-new. */
export const CURSORS_HEADER = 'rx-tide-cursors-1';

export function encodeLimits<Key extends string>(numbers: { readonly [K in Key]?: number | undefined }): {
  [K in Key]?: JsonLimit;
} {
  const entries = Object.entries(numbers).map(([key, value]) => [key, value === Infinity ? null : value]);
  return Object.fromEntries(entries) as { [K in Key]?: JsonLimit };
}

export function decodeLimits<Key extends string>(amounts: { readonly [K in Key]?: JsonLimit }): {
  [K in Key]?: number;
} {
  const entries = Object.entries(amounts).map(([key, value]) => [key, value === null ? Infinity : value]);
  return Object.fromEntries(entries) as { [K in Key]?: number };
}

/** Returns the appenders that a read passes to its functions. */
export function getAppenderArguments({
  steps,
  end,
  until,
}: ReadInput): Extract<Argument, { appender: Target }>[] {
  const references = [
    ...steps.flatMap(Object.values),
    'add' in end && end.add,
    'keep' in end && end.keep,
    until,
  ];
  return references
    .flatMap((reference) => (reference as Partial<FunctionCall> | null | undefined)?.args ?? [])
    .filter((argument) => 'appender' in argument);
}
