import type { Observable } from 'rxjs';
import type { PauseSignal } from '../core/backpressure.ts';
import type { Batch } from './batch.ts';
import type {
  Appended,
  ListOptions,
  PinInfo,
  ProducerInfo,
  ProducerStamp,
  StreamInfo,
  StreamList,
  StreamSettings,
  StreamSummary,
} from './types.ts';

/** Serialized records to append. */
export interface Payload {
  /** The JSON text of each body, without line feeds. It is stored verbatim. */
  readonly bodies: readonly string[];
  readonly kind?: string | undefined;
}

/** Creates the stream, with optional initial records, or confirms that it exists with these settings. */
export interface CreateCommand extends Partial<Payload> {
  readonly type: 'create';
  readonly settings: StreamSettings;
  readonly close?: boolean | undefined;
  /** Share the records below `offset` of a stream in this namespace. Default: all of them. */
  readonly fork?: { readonly name: string; readonly offset?: number | undefined } | undefined;
}

/** Appends, closes, or does both atomically. */
export interface AppendCommand extends Payload {
  readonly type: 'append';
  readonly expectedOffset?: number | undefined;
  readonly producer?: ProducerStamp | undefined;
  readonly close?: boolean | undefined;
  /** With `close`: readers fail with `STREAM_ABORTED` and this reason, instead of stopping with `Done`. */
  readonly error?: string | undefined;
  /** Fail with `STREAM_NOT_FOUND`, instead of creating the stream. */
  readonly mustExist?: boolean | undefined;
  /** Fail with `SETTINGS_CONFLICT` unless the stream has this metadata. Null means that the key is absent. */
  readonly ifMeta?: Readonly<Record<string, string | null>> | undefined;
  /** Must sort after the stream's last token. */
  readonly token?: string | undefined;
  /** Treat every sequence that was already accepted as a duplicate, regardless of content. */
  readonly looseDedup?: boolean | undefined;
  /** The bodies come from a codec, so the caller compares a resend with the original. */
  readonly isEncoded?: boolean | undefined;
}

/** Whether `command` is an append with no field but `bodies`. */
export function isPlainAppend(command: Command): command is AppendCommand & { readonly close?: undefined } {
  for (const key in command) if (key !== 'type' && key !== 'bodies') return false;
  return command.type === 'append';
}

export interface FinishCommand {
  readonly type: 'finish';
  readonly id: string;
  readonly attempt: number;
}

export interface TruncateCommand {
  readonly type: 'truncate';
  readonly before: number;
}

export interface DeleteCommand {
  readonly type: 'delete';
  readonly force?: boolean | undefined;
}

/** Sets or moves a pin. It may precede the first write. */
export interface PinCommand {
  readonly type: 'pin';
  readonly consumer: string;
  /** Default: the floor. */
  readonly offset?: number | undefined;
  /** Milliseconds until it expires. Default: never. */
  readonly lease?: number | undefined;
  /** Do not move an existing pin that has a lower offset. */
  readonly keepLower?: boolean | undefined;
  readonly note?: string | undefined;
}

export interface UnpinCommand {
  readonly type: 'unpin';
  readonly consumer: string;
}

/** Stores records that stay invisible until `publish`. Resending a part replaces it and deletes the later parts. */
export interface StageCommand extends Payload {
  readonly type: 'stage';
  readonly key: string;
  /** The index of this batch within the stage. Default: 0. */
  readonly part?: number | undefined;
  /** How long the stage is retained, and after `publish` its idempotency record. Default: 7 days. */
  readonly lease?: number | undefined;
}

/** Appends a stage atomically. A repeated publish returns the same offsets and writes nothing. */
export interface PublishCommand {
  readonly type: 'publish';
  readonly key: string;
  readonly close?: boolean | undefined;
}

/** Deletes a stage that was not published. */
export interface DiscardCommand {
  readonly type: 'discard';
  readonly key: string;
}

export interface DescribeCommand {
  readonly type: 'describe';
  /** Also return the `snapshot` for an export. */
  readonly snapshot?: boolean | undefined;
}

export type ProducerAttempt = Pick<ProducerStamp, 'id' | 'attempt'>;

/** A producer's latest attempt, with the offsets and content hash of its last batch. */
export interface ProducerEntry extends ProducerInfo, Appended {
  readonly digest?: string | undefined;
  /** The last batch also closed the stream. */
  readonly closes?: boolean | undefined;
}

/** Everything that an import restores besides the id, the offsets and the records. */
export interface StreamSnapshot {
  readonly settings: StreamSettings;
  readonly closed: boolean;
  readonly error?: string | undefined;
  readonly token?: string | undefined;
  readonly implicit?: boolean | undefined;
  readonly pins: readonly PinInfo[];
  readonly producers: readonly ProducerEntry[];
}

export type ImportedBatch = Pick<Batch, 'count' | 'time' | 'kind' | 'producer'>;

/** One step of restoring an exported stream. Until the step with `finish`, other calls fail with `STREAM_IMPORTING`. */
export interface ImportCommand {
  readonly type: 'import';
  /** The same in every step of one import. */
  readonly importId: string;
  /** Creates the stream, or replaces an incomplete import. */
  readonly start?: { readonly id: string; readonly floor: number } | undefined;
  readonly bodies?: readonly string[] | undefined;
  /** The metadata of consecutive runs of `bodies`. */
  readonly batches?: readonly ImportedBatch[] | undefined;
  readonly finish?: StreamSnapshot | undefined;
}

/** Every operation on one stream except reading. Commands and results are plain JSON. */
export type Command =
  | CreateCommand
  | AppendCommand
  | FinishCommand
  | TruncateCommand
  | DeleteCommand
  | PinCommand
  | UnpinCommand
  | StageCommand
  | PublishCommand
  | DiscardCommand
  | DescribeCommand
  | ImportCommand;

export interface AppendResult extends Appended {
  readonly head: number;
  readonly closed: boolean;
  /** The batch was already stored. The offsets are those of the producer's last batch. */
  readonly duplicate: boolean;
  /** The producer's highest accepted sequence. */
  readonly sequence?: number | undefined;
}

/** Returns the result of a plain append whose records have the offsets [firstOffset, head). */
export function createPlainResult(firstOffset: number, head: number): AppendResult {
  return { firstOffset, lastOffset: head - 1, head, closed: false, duplicate: false };
}

export interface Results {
  readonly create: StreamSummary & { readonly created: boolean };
  readonly append: AppendResult;
  readonly finish: null;
  readonly truncate: { readonly floor: number };
  readonly delete: { readonly existed: boolean };
  readonly pin: { readonly id: string; readonly offset: number };
  readonly unpin: null;
  readonly stage: null;
  readonly publish: AppendResult;
  readonly discard: null;
  readonly describe: StreamInfo & { readonly snapshot?: StreamSnapshot };
  readonly import: null;
}

/** The records to read. Without a start, the read begins at the floor. */
export interface Range {
  readonly after?: number | undefined;
  /** Skip records older than this time. It may be combined with `after`. */
  readonly since?: number | undefined;
  readonly from?: 'now' | undefined;
  /** The last offset to read. The read is `done` there. */
  readonly through?: number | undefined;
  /** Fail with `RANGE_UNAVAILABLE` unless the stream has this id. */
  readonly id?: string | undefined;
  /** Fail with `RANGE_UNAVAILABLE` if the record at `after` is newer than this, as it is after a rollback. */
  readonly asOf?: number | undefined;
  /** A prefetch hint: the reader had reached the head at `asOf`. */
  readonly isCaughtUp?: boolean | undefined;
  /** The read is `done` at this producer's last record, once it has finished with at least this attempt. */
  readonly untilFinished?: ProducerAttempt | undefined;
  /** Maximum record count of a response. `maxPageRecords` applies too. */
  readonly pageSize?: number | undefined;
  /** A response ends with the batch that takes it to this size. Default and maximum: 1 MiB. */
  readonly pageBytes?: number | undefined;
  /** With `false`: emit one response and complete. */
  readonly follow?: boolean | undefined;
}

/** One response of a store to a read. Several readers may receive the same object. */
export interface ReadResponse {
  /** Undefined while the stream does not exist. */
  readonly id: string | undefined;
  /** Consecutive records that end at `lastOffset`. */
  readonly batches: readonly Batch[];
  readonly lastOffset: number;
  /** More records are available, or the store is temporarily unreachable. */
  readonly behind: boolean;
  /** The stream is closed and drained, or `through` is reached. Nothing follows. */
  readonly done: boolean;
  /** The timestamp of the stream's latest append. */
  readonly asOf?: number | undefined;
  readonly meta?: StreamSettings['meta'];
  /** The time at which the stream expires, unless it is used or pinned first. */
  readonly expiresAt?: number | undefined;
}

/** Returns the remainder of a range after `response`. */
export function getRangeAfter(range: Range, response: ReadResponse): Range {
  const { since, through, untilFinished, pageSize, pageBytes } = range;
  const { id, lastOffset, batches, asOf, behind } = response;
  return {
    id,
    after: lastOffset,
    since: batches.length > 0 ? undefined : since,
    asOf,
    isCaughtUp: asOf === undefined ? undefined : !behind,
    through,
    untilFinished,
    pageSize,
    pageBytes,
  };
}

/** One namespace of a store, as `Stream` uses it. A local driver runs the state machine; a remote one calls a server. */
export interface Driver {
  run<C extends Command>(name: string, command: C): Promise<Results[C['type']]>;
  /** Emits a response as soon as the store responds, even an empty one, then one for each change until `done`. */
  read(name: string, range: Range, paused?: PauseSignal): Observable<ReadResponse>;
  list(options: ListOptions): Promise<StreamList>;
  /** Returns the driver of a namespace inside this one. */
  namespace(name: string): Driver;
  /** Returns a driver whose commands run inside the caller's transaction, if the store supports that. */
  withTransaction?(transaction: object): Driver | undefined;
  /** Closes the whole store. */
  close(): Promise<void>;
}
