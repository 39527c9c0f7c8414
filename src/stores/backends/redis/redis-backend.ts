import { crc32 } from 'node:zlib';
import {
  compareKeys,
  type LoadRequest,
  type LoadResult,
  type StoreBackend,
  type StreamChange,
  type StreamWatcher,
} from '../../local/backend.ts';
import { decodeBatch } from '../../local/format.ts';
import { createId } from '../../names.ts';
import type { StreamState } from '../../state-machine/state.ts';
import { BatchStatistics } from './batch-statistics.ts';
import { Connection, type Call, type Client, type ConnectionOptions } from './connection.ts';
import {
  decodeEntries,
  decodeState,
  encodeChange,
  getKeyIndex,
  getStatePrefix,
  type Argument,
} from './encoding.ts';
import { Listener } from './listener.ts';
import { COMMIT, KEYS, LIST, LIST_DUE, LOAD, type KeyName, type Script } from './scripts.ts';

export interface RedisSettings extends ConnectionOptions {
  readonly prefix: string;
}

/** An entry of an XRANGE reply. */
type LogEntry = [id: string, [streamId: string, batch: string]];
type LoadReply = [
  time: [seconds: string, microseconds: string],
  storedState: string | null,
  ...entries: unknown[],
];

const BUCKET_COUNT = 64;
/** How long a receipt outlives the retries of its commit. */
const RECEIPT_MARGIN_MS = 600_000;

/** Part of the stored format. */
function getBucket(key: string): number {
  return crc32(key) % BUCKET_COUNT;
}

export class RedisBackend implements StoreBackend {
  private connected: { readonly connection: Connection; readonly listener: Listener } | undefined;
  private readonly writerId = createId();
  private readonly batchStatistics = new BatchStatistics();
  private readonly client: Client;
  private readonly settings: RedisSettings;

  constructor(client: Client, settings: RedisSettings) {
    this.client = client;
    this.settings = settings;
  }

  async load(key: string, { entries, batches: range, isActive }: LoadRequest): Promise<LoadResult> {
    const entryArgs = entries.flatMap(([table, entryKey = '']) => [getKeyIndex(table), entryKey]);
    const logKey = this.getRedisKey(getBucket(key), 'log', key);
    const [reply, logEntries = []] = (await this.call(key, {
      kind: 'read',
      script: LOAD,
      isActive,
      getArgs: (isWaitNext) => [key, Number(isWaitNext), ...entryArgs],
      // An entry's id is the offset after its batch, so the first from `from + 1` contains `from`.
      extraCommand: range && [
        'xrange',
        [logKey, range.from + 1, '+', 'COUNT', this.batchStatistics.estimateEntryCount(key, range)],
      ],
    })) as [LoadReply, LogEntry[]?];
    const [[seconds, microseconds], storedState, ...entryResults] = reply;
    const time = Number(seconds) * 1000 + Number(microseconds) / 1000;
    if (storedState === null) return { stream: undefined, time };
    const { version, state } = decodeState(storedState);
    // XRANGE runs after the script, so it may return the entries of later commits.
    const batches = logEntries
      .filter(([id, [streamId]]) => streamId === state.id && parseInt(id) <= state.head)
      .map(([, [, batch]]) => decodeBatch(batch));
    this.batchStatistics.update(key, state, batches);
    return { stream: { version, state, entries: decodeEntries(entries, entryResults), batches }, time };
  }

  async commit(key: string, change: StreamChange): Promise<boolean> {
    const receiptLifetime = Math.ceil(Math.min(this.settings.timeout, 2 ** 40)) + RECEIPT_MARGIN_MS;
    const args = [
      key,
      getStatePrefix(change.expectedVersion),
      change.version,
      receiptLifetime,
      this.getChannel(key),
      ...encodeChange(key, change),
    ];
    const [isCommitted] = await this.call(key, { kind: 'write', script: COMMIT, getArgs: () => args });
    return isCommitted === 1;
  }

  /** Requests a fraction of `limit` from each bucket. The merge is complete only up to the lowest end of a full reply. */
  async list(prefix: string, after: string, limit: number): Promise<[string, StreamState][]> {
    const bucketLimit = Math.ceil((2 * limit) / BUCKET_COUNT) + 4;
    const entries: [string, string][] = [];
    for (
      let completeUpTo: string | undefined = after;
      completeUpTo !== undefined && entries.length < limit;
    ) {
      const start: string = compareKeys(completeUpTo, prefix) < 0 ? `[${prefix}` : `(${completeUpTo}`;
      const args = [start, `(${prefix}`, bucketLimit];
      const buckets = await this.callInEachBucket<[string, string]>(LIST, ['states', 'names'], args);
      const [end] = buckets.flatMap((bucket) => bucket[bucketLimit - 1]?.[0] ?? []).sort(compareKeys);
      const completeEntries = buckets
        .flat()
        .filter(([key]) => end === undefined || compareKeys(key, end) <= 0);
      entries.push(...completeEntries.sort(([left], [right]) => compareKeys(left, right)));
      completeUpTo = end;
    }
    return entries.slice(0, limit).map(([key, storedState]) => [key, decodeState(storedState).state]);
  }

  async listDue(now: number, limit: number): Promise<string[]> {
    // Nobody waits for a sweep, so an outage ends it.
    const buckets = await this.callInEachBucket<string>(LIST_DUE, ['due'], [now, limit], () => false);
    return buckets.flat().slice(0, limit);
  }

  watch(key: string, watcher: StreamWatcher): () => void {
    return this.connect().listener.watch(this.getChannel(key), watcher);
  }

  close(): void {
    this.connected?.listener.close();
    this.connected?.connection.close();
  }

  private connect(): { readonly connection: Connection; readonly listener: Listener } {
    if (!this.connected) {
      const connection = new Connection(this.client, this.settings);
      this.connected = { connection, listener: new Listener(connection.client) };
    }
    return this.connected;
  }

  private getChannel(key: string): string {
    return `${this.settings.prefix}:${key}`;
  }

  private getRedisKey(bucket: number, name: KeyName, key = ''): string {
    const base = `${this.settings.prefix}:{${bucket}}:${name}`;
    if (name === 'states' || name === 'names' || name === 'due') return base;
    return name === 'receipt' ? `${base}:${this.writerId}:${key}` : `${base}:${key}`;
  }

  private call(key: string, call: Omit<Call, 'keys'>): Promise<unknown[]> {
    const bucket = getBucket(key);
    return this.connect().connection.call({
      ...call,
      keys: KEYS.map((name) => this.getRedisKey(bucket, name, key)),
    });
  }

  private async callInEachBucket<Item>(
    script: Script,
    names: KeyName[],
    args: Argument[],
    isActive?: Call['isActive'],
  ): Promise<Item[][]> {
    const { connection } = this.connect();
    const calls = Array.from({ length: BUCKET_COUNT }, (_, bucket) => {
      const keys = names.map((name) => this.getRedisKey(bucket, name));
      return connection.call({ kind: 'list', script, keys, getArgs: () => args, isActive });
    });
    return (await Promise.all(calls)).map(([items]) => items as Item[]);
  }
}
