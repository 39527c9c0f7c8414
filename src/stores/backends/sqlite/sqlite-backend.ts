import { statSync, utimesSync, watch, type FSWatcher } from 'node:fs';
import { join } from 'node:path';
import type { MaybePromise } from '../../../core/maybe-promise.ts';
import { retryAsync } from '../../../core/retry.ts';
import type {
  LoadRequest,
  LoadResult,
  StoreBackend,
  StreamChange,
  StreamWatcher,
} from '../../local/backend.ts';
import { WatchedVersions } from '../../local/watched-versions.ts';
import type { StreamState } from '../../state-machine/state.ts';
import type { Database } from './database.ts';
import { openDirectory } from './directory.ts';
import { createDiskError, isLockError, toDiskError } from './errors.ts';
import { DATABASE_FILE, FORMAT_FILE, WAL_FILE } from './files.ts';

/** SQLite's own busy handler would block the event loop, so a held lock is polled with a timer instead. */
const LOCK_BACKOFF = { initialDelay: 2, maxDelay: 8 };
/** A commit is visible only after its last write to a file. If its process cannot signal it, it is found this much later. */
const RECHECK_DELAY_MS = 500;

/** Stores streams in one SQLite database. The commits of one event-loop iteration share a transaction and its sync. */
export class SqliteBackend implements StoreBackend {
  private database: Database | undefined;
  /** The inode of each file of the open database, by path. */
  private inodes = new Map<string, number | undefined>();
  private nextTransaction:
    { readonly changes: [string, StreamChange][]; readonly results: Promise<boolean[]> } | undefined;
  private readonly watched = new WatchedVersions();
  private directoryWatch: { readonly watcher: FSWatcher; readonly recheckTimer: NodeJS.Timeout } | undefined;
  /** The `dataVersion` at which the watched versions were last compared. */
  private comparedDataVersion: number | undefined;
  private isClosed = false;
  private readonly directory: string;
  private readonly timeout: number;

  constructor(directory: string, timeout: number) {
    this.directory = directory;
    this.timeout = timeout;
  }

  load(key: string, request: LoadRequest): MaybePromise<LoadResult> {
    return this.run((database) => {
      const stream = database.runTransaction('DEFERRED', () => database.loadStream(key, request));
      this.watched.recordLoad(key, stream?.version);
      return { stream };
    });
  }

  async commit(key: string, change: StreamChange): Promise<boolean> {
    const { changes, results } = (this.nextTransaction ??= this.scheduleTransaction());
    const index = changes.push([key, change]) - 1;
    return (await results)[index]!;
  }

  list(prefix: string, after: string, limit: number): MaybePromise<[string, StreamState][]> {
    return this.run((database) => database.listStreams(prefix, after, limit));
  }

  listDue(now: number, limit: number): MaybePromise<string[]> {
    return this.run((database) => database.listDueKeys(now, limit));
  }

  watch(key: string, watcher: StreamWatcher): () => void {
    // The directory is watched by the load that follows, once it is open.
    this.watched.add(key, watcher);
    return () => {
      this.watched.delete(key);
      if (this.watched.size === 0) this.unwatchDirectory();
    };
  }

  close(): void {
    this.isClosed = true;
    this.unwatchDirectory();
    this.database?.close();
  }

  /** Runs `task` synchronously, unless another process holds a lock that it needs. */
  private run<Result>(task: (database: Database) => Result): MaybePromise<Result> {
    const attempt = (): Result => task(this.getDatabase());
    const throwDiskError = (error: unknown): never => {
      throw toDiskError(this.directory, error);
    };
    try {
      return attempt();
    } catch (error) {
      if (!isLockError(error)) return throwDiskError(error);
      return retryAsync(attempt, { ...LOCK_BACKOFF, shouldRetry: isLockError, timeout: this.timeout }).catch(
        throwDiskError,
      );
    }
  }

  private getDatabase(): Database {
    if (this.isClosed) throw createDiskError('STORE_CLOSED', this.directory, 'is closed.');
    if (!this.database) {
      this.database = openDirectory(this.directory);
      const paths = [DATABASE_FILE, WAL_FILE].map((file) => join(this.directory, file));
      this.inodes = new Map(paths.map((path) => [path, getInode(path)]));
    }
    if (this.watched.size > 0) this.directoryWatch ??= this.watchDirectory();
    return this.database;
  }

  private scheduleTransaction(): NonNullable<SqliteBackend['nextTransaction']> {
    const changes: [string, StreamChange][] = [];
    const results = new Promise((resolve) => setImmediate(resolve)).then(async () => {
      this.nextTransaction = undefined;
      const isCommitted = await this.run((database) =>
        database.runTransaction('IMMEDIATE', () => {
          this.checkFilesExist();
          return changes.map(([key, change]) => database.applyChange(key, change));
        }),
      );
      this.signalCommit();
      for (const [index, [key, { state, version }]] of changes.entries()) {
        if (isCommitted[index]) this.watched.update(key, state && version);
      }
      return isCommitted;
    });
    return { changes, results };
  }

  /** SQLite continues to write to a file that was deleted, so its commits would be acknowledged and lost. */
  private checkFilesExist(): void {
    for (const [path, inode] of this.inodes) {
      if (getInode(path) === inode) continue;
      const problem = `is no longer usable: ${path} was deleted, moved or replaced while it was open. Nothing was written.`;
      throw createDiskError('STORE_FAILED', this.directory, problem);
    }
  }

  /** Causes a file system event after the commit is visible, for readers in other processes. */
  private signalCommit(): void {
    try {
      const now = Date.now() / 1000;
      utimesSync(join(this.directory, FORMAT_FILE), now, now);
    } catch {
      // Only the file's owner may set its times. The recheck finds the commits of other users.
    }
  }

  private watchDirectory(): NonNullable<SqliteBackend['directoryWatch']> {
    const watcher = watch(this.directory, (_, file) => {
      if (file === WAL_FILE) recheckTimer.refresh();
      this.compareVersions();
    });
    const recheckTimer = setTimeout(() => this.compareVersions(), RECHECK_DELAY_MS);
    watcher.on('error', () => {
      this.unwatchDirectory();
      this.watched.resetAll('onChange');
    });
    return { watcher, recheckTimer };
  }

  private unwatchDirectory(): void {
    this.directoryWatch?.watcher.close();
    clearTimeout(this.directoryWatch?.recheckTimer);
    this.directoryWatch = undefined;
  }

  /** Notifies the watchers of the streams that other processes have changed. */
  private compareVersions(): void {
    try {
      const database = this.getDatabase();
      const { dataVersion } = database;
      if (dataVersion === this.comparedDataVersion) return;
      const { keys } = this.watched;
      const versions = database.runTransaction('DEFERRED', () => keys.map((key) => database.getVersion(key)));
      this.comparedDataVersion = dataVersion;
      for (const [index, key] of keys.entries()) this.watched.update(key, versions[index]);
    } catch {
      // Each reader then meets the same error itself, and retries or reports it.
      this.watched.resetAll('onChange');
    }
  }
}

function getInode(path: string): number | undefined {
  return statSync(path, { throwIfNoEntry: false })?.ino;
}
