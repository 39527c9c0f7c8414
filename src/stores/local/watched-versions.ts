import type { StreamWatcher } from './backend.ts';

/** Differs from every version, and from undefined, which is the version of a stream that does not exist. */
const UNKNOWN_VERSION = '';

/** The watchers of a backend that detects changes by comparing versions. */
export class WatchedVersions {
  private readonly entries = new Map<
    string,
    { readonly watcher: StreamWatcher; version: string | undefined }
  >();

  get size(): number {
    return this.entries.size;
  }

  get keys(): string[] {
    return [...this.entries.keys()];
  }

  add(key: string, watcher: StreamWatcher): void {
    this.entries.set(key, { watcher, version: UNKNOWN_VERSION });
  }

  delete(key: string): void {
    this.entries.delete(key);
  }

  notify(key: string): void {
    this.entries.get(key)?.watcher.onChange();
  }

  /** Notifies the watcher of `key`, unless it was already notified of `version`. */
  update(key: string, version: string | undefined): void {
    const entry = this.entries.get(key);
    if (!entry || entry.version === version) return;
    entry.version = version;
    entry.watcher.onChange();
  }

  /** A reader that loaded a version before its notification must be notified even if the stream is deleted again. */
  recordLoad(key: string, version: string | undefined): void {
    const entry = this.entries.get(key);
    if (entry && entry.version !== version) entry.version = UNKNOWN_VERSION;
  }

  /** Calls `method` on every watcher, and makes the next `update` notify it. */
  resetAll(method: 'onChange' | 'onDisconnect'): void {
    for (const entry of this.entries.values()) {
      entry.version = UNKNOWN_VERSION;
      entry.watcher[method]();
    }
  }
}
