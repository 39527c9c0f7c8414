import { lstatSync, readdirSync, statSync, type Stats } from 'node:fs';
import { basename, dirname, sep } from 'node:path';
import { Subject, type Subscription } from 'rxjs';
import { getFingerprint, isRacy, isSameFingerprint, type Fingerprint } from '../core/node/fingerprint.ts';
import { isMissing } from '../core/node/system-errors.ts';
import type { Change } from './coalesce.ts';
import { listenToDirectory, listenToResolutionPath } from './directory-events.ts';
import { isTemporaryPath } from './temporary-names.ts';

export interface FileTreeOptions {
  readonly root: string;
  /** The only entry of `root` to track, which avoids listing it. */
  readonly fileName?: string;
  readonly recursive?: boolean | undefined;
  readonly isIncluded: (path: string) => boolean;
  /** If it is set, no file system events are requested. */
  readonly pollInterval: number | undefined;
}

interface FileNode {
  /** Undefined until the file is first read or rescanned. */
  fingerprint?: Fingerprint | undefined;
  /** The content may differ from what was read, even if the fingerprint is the same. */
  isUnverified?: boolean;
}

interface DirectoryNode {
  readonly paths: Set<string>;
  /** Why the last listing failed. */
  error?: unknown;
}

/** Yields changes, and undefined after each step without one, so that a long traversal can be suspended. */
export type Traversal = Generator<Change | undefined, void>;

/** `join` without normalization, which costs as much as a `stat`. */
function joinPath(directory: string, name: string): string {
  return directory.endsWith(sep) ? directory + name : directory + sep + name;
}

function getStats(stat: typeof statSync, path: string): Stats | 'unreadable' | undefined {
  try {
    return stat(path, { throwIfNoEntry: false });
  } catch (error) {
    return isMissing(error) ? undefined : 'unreadable';
  }
}

/**
 * The known state of the files under a root. An event or a poll only selects the path to rescan. Every change comes
 * from comparing this state with the disk, so the order and type of file system events never matter.
 *
 * It uses synchronous calls, since a round trip to the thread pool costs several times as much as a `stat`.
 */
export class FileTree {
  /** The paths that file system events name. */
  readonly events = new Subject<string>();
  readonly #files = new Map<string, FileNode>();
  readonly #directories = new Map<string, DirectoryNode>();
  /** The listeners of each directory, and of the resolution path of each symbolic link, even a dangling one. */
  readonly #subscriptions = new Map<string, Subscription>();
  readonly #options: FileTreeOptions;
  #isListed = false;

  constructor(options: FileTreeOptions) {
    this.#options = options;
  }

  get size(): number {
    return this.#files.size + this.#directories.size;
  }

  /** Compares `path` and its descendants with the disk. With `hasEvent`, a file counts as written. */
  *rescan(path: string, hasEvent: boolean): Traversal {
    if (path === this.#options.root) {
      // The root has listeners both for its resolution path and for its entries, so this key differs from `path`.
      this.#resubscribe('', () => listenToResolutionPath(path, () => this.events.next(path)));
      yield* this.#scanDirectory(path);
      this.#isListed = true;
    } else {
      const parent = this.#directories.get(dirname(path));
      if (parent) yield* this.#scanEntry(parent, path, hasEvent);
    }
  }

  /** Records the stats of the file that was read at `path`, or undefined if none was, for the next rescan. */
  recordRead(path: string, stats: Stats | undefined): void {
    const file = this.#files.get(path);
    if (!file) return;
    file.isUnverified = !stats || isRacy(stats);
    if (stats) file.fingerprint = getFingerprint(stats);
  }

  getListingError(path: string): unknown {
    return this.#directories.get(path)?.error;
  }

  close(): void {
    for (const subscription of this.#subscriptions.values()) subscription.unsubscribe();
  }

  /** Replaces or removes the listeners under `key`. The old ones end last, so that no event is missed. */
  #resubscribe(key: string, subscribe?: () => Subscription): void {
    const previous = this.#subscriptions.get(key);
    if (subscribe && this.#options.pollInterval === undefined) this.#subscriptions.set(key, subscribe());
    else this.#subscriptions.delete(key);
    previous?.unsubscribe();
  }

  *#scanDirectory(path: string): Traversal {
    const { fileName } = this.#options;
    const directory = this.#directories.getOrInsert(path, { paths: new Set() });
    // Listen before listing, so that a file that is created in between is not missed.
    this.#resubscribe(path, () =>
      listenToDirectory(path, undefined, (name) =>
        this.events.next(name === null ? path : joinPath(path, name)),
      ),
    );

    const isFileByPath = new Map<string, boolean>();
    const previousError = directory.error;
    directory.error = undefined;
    try {
      if (fileName !== undefined) isFileByPath.set(joinPath(path, fileName), false);
      else {
        for (const entry of readdirSync(path, { withFileTypes: true })) {
          isFileByPath.set(joinPath(path, entry.name), entry.isFile());
        }
      }
    } catch (error) {
      if (!isMissing(error)) directory.error = error;
    }
    if (directory.error && !previousError) yield this.#createChange(path, 'written');
    if (previousError && !directory.error) yield { path, kind: 'deleted' };

    // Deletions come first, as in a rename.
    for (const entry of directory.paths)
      if (!isFileByPath.has(entry)) yield* this.#scanEntry(directory, entry, false);
    for (const [entry, isFile] of isFileByPath) {
      if (isFile && !this.#isTracked(entry) && !directory.paths.has(entry)) continue;
      if (isFile && !this.#isListed) {
        // The read that follows provides the fingerprint, which saves a `stat`.
        directory.paths.add(entry);
        this.#files.set(entry, {});
        yield { path: entry, kind: 'initial' };
      } else yield* this.#scanEntry(directory, entry, false);
    }
  }

  *#scanEntry(parent: DirectoryNode, path: string, hasEvent: boolean): Traversal {
    const { recursive } = this.#options;
    const isTracked = this.#isTracked(path);
    if (!isTracked && !recursive) return;

    let stats = getStats(lstatSync, path);
    // A directory that becomes inaccessible reports an event under its own name, which is not one of its entries.
    if (stats === 'unreadable' && hasEvent && !parent.paths.has(path)) return;
    if (!stats && hasNonUtf8Name(path)) stats = 'unreadable';
    if (recursive && (stats === 'unreadable' ? this.#directories.has(path) : stats?.isDirectory())) {
      if (this.#files.has(path)) yield* this.#removeEntry(parent, path);
      parent.paths.add(path);
      return yield* this.#scanDirectory(path);
    }
    if (this.#directories.has(path)) yield* this.#removeEntry(parent, path);
    if (!isTracked) return yield undefined;

    const isSymlink = stats !== 'unreadable' && stats?.isSymbolicLink();
    if (isSymlink) {
      this.#resubscribe(path, () => listenToResolutionPath(path, () => this.events.next(path)));
      parent.paths.add(path);
      stats = getStats(statSync, path);
    } else this.#resubscribe(path);

    const file = this.#files.get(path);
    if (stats !== 'unreadable' && !stats?.isFile()) {
      this.#files.delete(path);
      if (!isSymlink) parent.paths.delete(path);
      // A temporary file is often renamed before the rescan, so its event is the only evidence of an atomic save.
      return yield file || (hasEvent && isTemporaryPath(path)) ? { path, kind: 'deleted' } : undefined;
    }
    const fingerprint = stats === 'unreadable' ? undefined : getFingerprint(stats);
    if (file && !hasEvent && !file.isUnverified && isSameFingerprint(file.fingerprint, fingerprint))
      return yield undefined;
    parent.paths.add(path);
    this.#files.set(path, { fingerprint });
    const isReplaced = !file || (file.fingerprint && file.fingerprint.ino !== fingerprint?.ino);
    yield this.#createChange(path, isReplaced ? 'replaced' : 'written');
  }

  *#removeEntry(parent: DirectoryNode, path: string): Traversal {
    const directory = this.#directories.get(path);
    if (directory) for (const entry of directory.paths) yield* this.#removeEntry(directory, entry);
    this.#resubscribe(path);
    parent.paths.delete(path);
    this.#directories.delete(path);
    if (this.#files.delete(path) || directory?.error) yield { path, kind: 'deleted' };
  }

  #isTracked(path: string): boolean {
    return this.#options.isIncluded(path) || isTemporaryPath(path);
  }

  #createChange(path: string, kind: Change['kind']): Change {
    return { path, kind: this.#isListed ? kind : 'initial' };
  }
}

/** A name that is not UTF-8 is listed with a replacement character, and cannot be opened under that name. */
export function hasNonUtf8Name(path: string): boolean {
  try {
    return path.includes('\uFFFD') && readdirSync(dirname(path)).includes(basename(path));
  } catch {
    return false;
  }
}
