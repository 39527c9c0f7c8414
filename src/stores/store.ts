import { checkOptions } from '../core/options.ts';
import { CodecDriver } from './codec-driver.ts';
import type { Driver } from './driver.ts';
import { checkName } from './names.ts';
import { schemaValidator, type BodySchema } from './schema.ts';
import { Stream } from './stream.ts';
import type { ListOptions, StoreOptions, StreamList } from './types.ts';
import { ValidatingDriver } from './validating-driver.ts';

/** The options of `Store.stream`. */
export interface StreamOptions<T> {
  /** Any Standard Schema. It validates each body that is appended or read, and transforms none. */
  readonly schema?: BodySchema<T> | undefined;
}

/** A collection of named streams. `await using` closes it. */
export class Store {
  /**
   * The low-level interface, for servers and other adapters.
   * @internal
   */
  readonly driver: ValidatingDriver;

  constructor(driver: Driver, options: StoreOptions = {}) {
    const inner = options.codec ? new CodecDriver(driver, options.codec) : driver;
    this.driver = inner instanceof ValidatingDriver ? inner : new ValidatingDriver(inner, options, '');
  }

  /** @internal Vue does not wrap an object that has a tag in a deep proxy, behind which its internal state would fail. */
  get [Symbol.toStringTag](): string {
    return 'Store';
  }

  /**
   * Returns a handle to a stream, whether or not it exists yet. It does no I/O.
   * @param name Up to 512 bytes, without control characters or a `.` or `..` path segment.
   * @param options The `schema` of the bodies. Default: none.
   * @throws `INVALID_NAME`
   */
  stream<T = unknown>(name: string, options: StreamOptions<T> = {}): Stream<T> {
    checkName(name);
    checkOptions('stream', options, { schema: schemaValidator });
    return new Stream(this.driver, name, options.schema);
  }

  /**
   * Returns one page of streams, sorted by name.
   * @param options The filters `prefix` and `pinned`, the page start `after`, and `limit` (default: 100).
   */
  list(options: ListOptions = {}): Promise<StreamList> {
    return this.driver.list(options);
  }

  /**
   * Returns a store inside this one, with its own set of stream names.
   * @param name A valid stream name without a slash.
   * @throws `INVALID_NAME`
   */
  namespace(name: string): Store {
    return new Store(this.driver.namespace(name));
  }

  /**
   * Closes the store and all its namespaces. Pending and buffered writes finish; reads fail with `STORE_CLOSED`.
   * @throws The error of an appender's failed write, if no other call has reported it.
   */
  close(): Promise<void> {
    return this.driver.close();
  }

  /** Calls `close`. */
  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }
}
