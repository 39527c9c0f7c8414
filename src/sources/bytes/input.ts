import type { Observable, Subscription } from 'rxjs';
import { getErrorMessage, TideError } from '../../core/errors.ts';
import type { MaybePromise } from '../../core/maybe-promise.ts';

export { createSourceChangedError } from '../define-source.ts';

/** The maximum number of bytes that one read takes from an input. */
export const CHUNK_BYTES = 2 ** 20;

export interface Chunk {
  /** Valid until the next read. */
  readonly bytes: Uint8Array;
  /** True if no chunk follows. */
  readonly last: boolean;
  /** True if more chunks may follow but none exists yet, so that a parser must not wait for a larger sample. */
  readonly caughtUp?: boolean | undefined;
  /** The fraction of the input that has been read, if its size is known. */
  readonly progress?: number | undefined;
  /** The encoding that the bytes were converted from. Default: `'utf-8'`. */
  readonly encoding?: string | undefined;
  /** For an input with random access: returns at most its last `maxBytes`, from `minPosition` on. */
  readonly readTail?: ((minPosition: number, maxBytes: number) => MaybePromise<Uint8Array>) | undefined;
}

export type ReadChunk = () => Chunk | Promise<Chunk>;

export interface RangeReader {
  readonly size: number;
  /** Returns the bytes `[start, end)`, which must be within `size` and must not be modified. */
  readonly read: (start: number, end: number) => Promise<Uint8Array>;
}

export interface Digest {
  /** SHA-256 of the content, in hex. */
  readonly hash: string;
  /** For a mutable input: the argument to `open` that guarantees the same bytes as were hashed. */
  readonly version?: string | undefined;
}

/** The byte source of a reader. */
export interface ByteInput {
  /** The file name or URL to use in error messages. */
  readonly name?: string | undefined;
  readonly replayable: boolean;
  /** True if there is no connection phase, so that waiting counts as idle time even before the first byte. */
  readonly live?: boolean | undefined;
  /** True if the input was a string, so that its bytes are UTF-8 regardless of the `encoding` option. */
  readonly decoded?: boolean | undefined;
  /** For a part of an NDJSON file: the number of its first line. Default: 1. */
  readonly firstLine?: number | undefined;
  /** True for a sheet, whose line numbers are row numbers: a line break inside a cell does not count. */
  readonly isSheet?: boolean | undefined;
  /** Starts a read, which keeps its file or socket open until `subscription` closes. Reads with one `passToken` return the same bytes. */
  readonly open: (subscription: Subscription, version?: string, passToken?: object) => ReadChunk;
  /** Opens the input for random access, if it has that. */
  readonly openRanges?: ((subscription: Subscription, version?: string) => Promise<RangeReader>) | undefined;
  readonly digest?: (() => Observable<Digest>) | undefined;
}

export const LAST_CHUNK: Chunk = { bytes: /* @__PURE__ */ new Uint8Array(0), last: true };

export function createReadError(file: string | undefined, cause: unknown): TideError {
  if (cause instanceof TideError) return cause;
  const reason = cause instanceof Error && cause.cause ? ` (${getErrorMessage(cause.cause)})` : '';
  const message = `Could not read ${file ?? 'the input'}: ${getErrorMessage(cause)}${reason}.`;
  return new TideError('READ_FAILED', message, { file }, { cause });
}
