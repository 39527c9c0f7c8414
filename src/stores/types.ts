/** One entry of a stream. The last three fields are present when a producer wrote it. */
export interface StreamRecord<T = unknown> {
  readonly offset: number;
  readonly body: T;
  /** `'data'` unless the append set another. */
  readonly kind: string;
  /** When it was appended, in milliseconds since 1970. It decreases only when a wrong clock is corrected. */
  readonly time: number;
  readonly producerId?: string;
  readonly attempt?: number;
  readonly sequence?: number;
}

/** Identifies one batch of one producer, which makes its append idempotent. */
export interface ProducerStamp {
  readonly id: string;
  /** A higher attempt fences the lower ones. */
  readonly attempt: number;
  /** Counts batches from 0 in each attempt. */
  readonly sequence: number;
}

/** The offsets of an appended batch. For an empty batch, `lastOffset` is `firstOffset - 1`. */
export interface Appended {
  readonly firstOffset: number;
  readonly lastOffset: number;
}

/** The quota, retention, expiry and metadata of a stream. None applies by default. */
export interface StreamSettings {
  /** An append that would exceed this number of retained records fails. */
  readonly maxRecords?: number | undefined;
  /** The same limit for the total size of their bodies. */
  readonly maxBytes?: number | undefined;
  /** The maximum age of a record, in milliseconds. */
  readonly retention?: number | undefined;
  /** The stream is deleted this many milliseconds after its last append, or the start of its last read. */
  readonly ttl?: number | undefined;
  /** The stream is deleted at this time, in milliseconds since 1970. */
  readonly expiresAt?: number | undefined;
  /** Custom metadata. `contentType` marks a stream of bytes instead of JSON. */
  readonly meta?: Readonly<Record<string, string>> | undefined;
}

/** A pin, which retains a stream's records for one consumer. */
export interface PinInfo {
  readonly consumer: string;
  /** Records from this offset on are retained. */
  readonly offset: number;
  /** The expiry time of its lease. */
  readonly expiresAt?: number | undefined;
  /** Metadata that its owner set. */
  readonly note?: string | undefined;
  /** It retains the records that a fork shares. */
  readonly fork?: true | undefined;
}

/** The latest attempt and sequence number of a producer, and whether it has called `finish`. */
export interface ProducerInfo extends ProducerStamp {
  readonly finished: boolean;
}

/** A stream's offsets, size and settings, as `Store.list` returns them. */
export interface StreamSummary {
  readonly name: string;
  /** Unique to each creation of the name. */
  readonly id: string;
  /** The oldest retained offset. */
  readonly floor: number;
  /** The next offset. */
  readonly head: number;
  readonly closed: boolean;
  /** The reason, if it was closed with an error. */
  readonly error?: string;
  /** The total size of the retained bodies. */
  readonly bytes: number;
  readonly settings: StreamSettings;
}

/** The result of `Stream.describe`. */
export interface StreamInfo extends StreamSummary {
  readonly pins: readonly PinInfo[];
  readonly producers: readonly ProducerInfo[];
}

/** The options of `Store.list`. */
export interface ListOptions {
  readonly prefix?: string | undefined;
  /** Continue after this name: the `next` of the previous page. */
  readonly after?: string | undefined;
  /** Default: 100. At most 1,000. */
  readonly limit?: number | undefined;
  /** Only streams that have a pin. */
  readonly pinned?: boolean | undefined;
}

/** One page of the streams of a store. */
export interface StreamList {
  /** Sorted by the UTF-8 bytes of their names. */
  readonly streams: readonly StreamSummary[];
  /** There may be more: pass this as `after`. */
  readonly next?: string;
}

/** The size limits that a store enforces. */
export interface StoreLimits {
  /** Default: 1 MiB. */
  readonly maxRecordBytes: number;
  /** Default: 2 MiB. */
  readonly maxBatchBytes: number;
  /** For each stream. Default: 1,000. */
  readonly maxProducers: number;
  /** For each stream. Default: 1,000. */
  readonly maxPins: number;
  /** Default: 1,000. */
  readonly maxPageRecords: number;
}

/** The argument of `Interceptor.onAppend`. */
export interface AppendEvent {
  readonly namespace: string;
  readonly stream: string;
  readonly bodies: readonly unknown[];
  readonly kind: string;
  readonly producer: ProducerStamp | undefined;
}

/** The argument of `Interceptor.onPage`. */
export interface PageEvent {
  readonly namespace: string;
  readonly stream: string;
  readonly records: readonly StreamRecord[];
}

/** The argument of `Interceptor.onCall`. */
export interface CallEvent {
  readonly namespace: string;
  /** Undefined for `list`. */
  readonly stream: string | undefined;
  /** Such as `'append'`, `'read'`, `'close'`, `'describe'` or `'list'`. */
  readonly operation: string;
  /** In milliseconds since 1970. */
  readonly startTime: number;
  /** In milliseconds. A read lasts until it ends or is unsubscribed. */
  readonly duration: number;
  /** Undefined if the call succeeded. */
  readonly error: unknown;
}

/** Observes the calls of a store, and copies of their data. If `onAppend` or `onPage` throws, the call fails. */
export interface Interceptor {
  /** Before each append is written or staged. */
  readonly onAppend?: ((event: AppendEvent) => void) | undefined;
  /** Before each page of records is delivered. */
  readonly onPage?: ((event: PageEvent) => void) | undefined;
  /** After each call has ended. An error that it throws is logged, and does not affect the call. */
  readonly onCall?: ((event: CallEvent) => void) | undefined;
}

/** The namespace of the body that a codec transforms, for example to select its key. */
export interface CodecContext {
  readonly namespace: string;
}

/** Transforms each body on its way into and out of a store, for example to encrypt it. It may be randomized. */
export interface Codec {
  /**
   * Returns the bytes to store.
   * @param body The body's JSON, in UTF-8.
   */
  encode(body: Uint8Array<ArrayBuffer>, context: CodecContext): Uint8Array | Promise<Uint8Array>;
  /** Returns the bytes that `encode` was called with. */
  decode(encoded: Uint8Array<ArrayBuffer>, context: CodecContext): Uint8Array | Promise<Uint8Array>;
}

/** The options that every store accepts. */
export interface StoreOptions {
  /** The same for all namespaces, or a function of the namespace. The root namespace is `''`. */
  readonly limits?: Partial<StoreLimits> | ((namespace: string) => Partial<StoreLimits>) | undefined;
  readonly interceptors?: readonly Interceptor[] | undefined;
  /** Default: bodies are stored as their JSON. */
  readonly codec?: Codec | undefined;
}
