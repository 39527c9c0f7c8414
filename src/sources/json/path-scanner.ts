import type { Coroutine, ReadBuffer } from '../bytes/read-buffer.ts';
import { countLines, decodeUtf8, QUOTE } from '../bytes/text.ts';
import { BACKSLASH, CLOSE_ARRAY, CLOSE_OBJECT, OPEN_ARRAY, OPEN_OBJECT } from './elements.ts';

const COLON = 58;
const MAX_KEY_BYTES = 1024;
const MAX_LISTED_PATHS = 8;
/** Keys that are nested more deeply are not tracked. */
const MAX_DEPTH = 16;

function parseKey(keyBytes: readonly number[]): string {
  try {
    return JSON.parse(`"${decodeUtf8(Uint8Array.from(keyBytes), 0, keyBytes.length)}"`) as string;
  } catch {
    return '';
  }
}

/** Streams through the object that contains the rows. It retains no value, and validates only bracket balance. */
export class PathScanner {
  /** The dotted paths of the first few arrays that were skipped. */
  readonly arrayPaths: string[] = [];
  /** The number of open brackets. */
  depth = 0;
  /** The current key of each open object, down to the first array. */
  readonly #keys: string[] = [];
  readonly #buffer: ReadBuffer;
  readonly #onLines: (lineCount: number) => void;

  constructor(buffer: ReadBuffer, onLines: (lineCount: number) => void) {
    this.#buffer = buffer;
    this.#onLines = onLines;
  }

  /**
   * Consumes bytes up to the array at `targetPath`, and returns whether it exists. Otherwise it stops after the
   * object, at the end of the input, or after `maxBytes`.
   */
  *seek(targetPath: string | undefined, maxBytes = Infinity): Coroutine<boolean> {
    const { arrayPaths } = this;
    const buffer = this.#buffer;
    const keys = this.#keys;
    let keyBytes: number[] = [];
    let [inString, isEscaped, remainingBytes] = [false, false, maxBytes];
    for (;;) {
      const { bytes, start, ended } = buffer;
      // The last byte is not consumed until another arrives, since it may be the CR of a CRLF.
      const end = ended ? buffer.end : buffer.end - 1;
      let isFound: boolean | undefined;
      let index = start;
      for (; index < end && isFound === undefined; index++) {
        const byte = bytes[index]!;
        const isTracked = this.depth === keys.length;
        if (remainingBytes-- === 0) isFound = false;
        else if (inString) {
          inString = isEscaped || byte !== QUOTE;
          isEscaped = !isEscaped && byte === BACKSLASH;
          if (inString && isTracked && keyBytes.length < MAX_KEY_BYTES) keyBytes.push(byte);
        } else if (byte === QUOTE) {
          inString = true;
          if (isTracked) keyBytes = [];
        } else if (byte === COLON && isTracked) keys[keys.length - 1] = parseKey(keyBytes);
        else if (byte === OPEN_OBJECT) {
          if (this.depth++ < MAX_DEPTH && isTracked) keys.push('');
        } else if (byte === OPEN_ARRAY) {
          const path = isTracked ? keys.join('.') : undefined;
          if (path !== undefined && path === targetPath) {
            isFound = true;
            break;
          }
          if (path !== undefined && arrayPaths.length < MAX_LISTED_PATHS) arrayPaths.push(path);
          this.depth++;
        } else if (byte === CLOSE_OBJECT || byte === CLOSE_ARRAY) {
          if (isTracked) keys.pop();
          if (--this.depth === 0) isFound = false;
        }
      }
      this.#onLines(countLines(bytes, start, index));
      buffer.start = index;
      if (isFound !== undefined || ended) return isFound ?? false;
      yield* buffer.waitForBytes();
    }
  }
}
