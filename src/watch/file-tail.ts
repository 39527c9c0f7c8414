import { closeSync, constants, fstatSync, openSync, readSync, type Stats } from 'node:fs';
import { crc32 } from 'node:zlib';
import {
  catchError,
  EMPTY,
  firstValueFrom,
  interval,
  merge,
  Observable,
  Subject,
  type Subscription,
} from 'rxjs';
import { TideError } from '../core/errors.ts';
import { readPrefixSample, readRangeSync } from '../core/node/file-bytes.ts';
import { tryStat } from '../core/node/fingerprint.ts';
import { isMissing } from '../core/node/system-errors.ts';
import {
  CHUNK_BYTES,
  createReadError,
  LAST_CHUNK,
  type Chunk,
  type ReadChunk,
} from '../sources/bytes/input.ts';
import { countLines } from '../sources/bytes/text.ts';
import { listenToResolutionPath } from './directory-events.ts';

/** Detects the writes that cause no event: on a network mount, or to a file that has been rotated. */
const POLL_INTERVAL_MS = 250;
/** The length of the prefix that identifies a file, together with its inode. */
const ID_PREFIX_BYTES = 1024;

interface OpenFile {
  readonly descriptor: number;
  readonly stats: Stats;
}

export function createTruncatedError(path: string, problem: string): TideError {
  const hint = 'Follow it again from the start. To rotate a file, rename it instead of truncating it.';
  return new TideError('FILE_TRUNCATED', `${path} ${problem}.`, { file: path }, { hint });
}

/** Reads the files that a path names over time, one after another, as `tail -F` does. */
export class FileTail {
  readonly #path: string;
  /** The file that is being read, and those that replaced it. They are opened at once, so that none is skipped. */
  readonly #files: OpenFile[] = [];
  readonly #changes = new Subject<void>();

  constructor(path: string, subscription: Subscription) {
    this.#path = path;
    subscription.add(() => this.#files.splice(0).forEach(({ descriptor }) => closeSync(descriptor)));
    const events = new Observable<void>((subscriber) =>
      listenToResolutionPath(path, () => subscriber.next()),
    );
    const onChange = (): void => {
      try {
        this.#openLatest();
      } catch {
        // The next read tries again, and reports the error.
      }
      this.#changes.next();
    };
    // Without watches, polling alone still works.
    subscription.add(
      merge(interval(POLL_INTERVAL_MS), events.pipe(catchError(() => EMPTY))).subscribe(onChange),
    );
    this.#openLatest();
  }

  /** Identifies the current file by its inode and its first `maxBytes`. It is empty until the file exists. */
  getFileId(maxBytes = ID_PREFIX_BYTES): string {
    const [file] = this.#files;
    const prefix = file && readRangeSync(file.descriptor, 0, Math.min(maxBytes, ID_PREFIX_BYTES));
    return prefix ? `${file.stats.ino}-${prefix.length}-${crc32(prefix)}` : '';
  }

  /** Closes the current file, after its reader has returned the last chunk. */
  nextFile(): void {
    closeSync(this.#files.shift()!.descriptor);
  }

  /**
   * Returns a reader of the current file, which ends once the writer has moved on to a newer one. It reads
   * synchronously, so that it returns a promise only if there are no bytes.
   * @param minLines A chunk is marked `caughtUp` only after this many lines, which format detection needs.
   */
  createReader(minLines: number): ReadChunk {
    const buffer = Buffer.allocUnsafe(CHUNK_BYTES);
    let [position, lineCount] = [0, 0];
    let sample: Buffer = Buffer.alloc(0);

    const tryRead = (): Chunk | undefined => {
      this.#openLatest();
      const [file, ...newerFiles] = this.#files;
      if (!file) return undefined;
      // A writer keeps appending to a renamed file until it opens the new one. This is checked before the last read.
      const isRotated = newerFiles.some(({ descriptor }) => fstatSync(descriptor).size > 0);
      const bytes = buffer.subarray(0, readSync(file.descriptor, buffer, 0, buffer.length, position));
      if (!sample.equals(readPrefixSample(file.descriptor, position)))
        throw createTruncatedError(
          this.#path,
          `was truncated or overwritten after ${position} bytes had been read`,
        );
      if (bytes.length === 0) return isRotated ? LAST_CHUNK : undefined;
      sample = readPrefixSample(file.descriptor, (position += bytes.length));
      if (lineCount < minLines) lineCount += countLines(bytes, 0, bytes.length);
      return {
        bytes,
        last: false,
        caughtUp: lineCount >= minLines && position >= fstatSync(file.descriptor).size,
      };
    };
    const readChunk = (): Chunk | undefined => {
      try {
        return tryRead();
      } catch (error) {
        throw createReadError(this.#path, error);
      }
    };
    const waitForChunk = async (): Promise<Chunk> => {
      for (;;) {
        await firstValueFrom(this.#changes);
        const chunk = readChunk();
        if (chunk) return chunk;
      }
    };
    return () => readChunk() ?? waitForChunk();
  }

  #openLatest(): void {
    if (
      this.#files.length > 0 &&
      [undefined, this.#files.at(-1)!.stats.ino].includes(tryStat(this.#path)?.ino)
    )
      return;
    let descriptor: number;
    try {
      descriptor = openSync(this.#path, constants.O_RDONLY | constants.O_NONBLOCK);
    } catch (error) {
      if (isMissing(error)) return;
      throw createReadError(this.#path, error);
    }
    const stats = fstatSync(descriptor);
    if (stats.isFile() && !this.#files.some((file) => file.stats.ino === stats.ino))
      this.#files.push({ descriptor, stats });
    else closeSync(descriptor);
    if (!stats.isFile()) throw createReadError(this.#path, 'it is not a regular file');
  }
}
