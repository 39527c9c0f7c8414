// One `fs.watch` per directory, which on Linux is one inotify watch. Node's recursive watch uses one per file, and
// @parcel/watcher 2.6 loses changes: a save followed by a delete, the subdirectories of a directory that is moved
// in, and everything after a queue overflow, which it does not report.
import { lstatSync, readlinkSync, watch, type FSWatcher } from 'node:fs';
import { dirname, isAbsolute, join, parse, sep } from 'node:path';
import { Subject, Subscription } from 'rxjs';
import { getErrorMessage, TideError } from '../core/errors.ts';
import { getSystemErrorCode } from '../core/node/system-errors.ts';

/** Receives the name of the changed entry, or null if the operating system does not report it. */
type Listener = (name: string | null) => void;

interface SharedWatcher {
  watcher?: FSWatcher | undefined;
  /** Keyed by entry name. The listeners under undefined receive every event. */
  readonly listeners: Map<string | undefined, Set<Listener>>;
}

/** Events per tick that suggest an overflow. Linux queues 16,384 by default. */
const OVERFLOW_THRESHOLD = 1000;
/** Linux's limit on symbolic links in the resolution of one path. */
const MAX_SYMLINKS = 40;

const sharedWatchers = /* @__PURE__ */ new Map<string, SharedWatcher>();
let eventCountInTick = 0;

/**
 * Emits when events may have been lost. Node does not report an overflow of the kernel's queue, but it delivers a
 * full queue in one tick. All watchers share that queue, so they share the count.
 */
export const overflows = /* @__PURE__ */ new Subject<void>();

function countEvent(): void {
  if (eventCountInTick++ > 0) return;
  setImmediate(() => {
    if (eventCountInTick >= OVERFLOW_THRESHOLD) overflows.next();
    eventCountInTick = 0;
  });
}

function openWatcher(directory: string, { listeners }: SharedWatcher): FSWatcher | undefined {
  function notify(name: string | null): void {
    countEvent();
    const groups = name === null ? listeners.values() : [listeners.get(undefined), listeners.get(name)];
    for (const group of groups) group?.forEach((listener) => listener(name));
  }
  try {
    return watch(directory, (_type, name) => notify(name)).on('error', () => notify(null));
  } catch (cause) {
    // If the directory is missing or inaccessible, its parent's watcher reports when that changes.
    if (!['ENOSPC', 'EMFILE', 'ENFILE', 'ENOMEM', 'ENOSYS'].includes(getSystemErrorCode(cause)!))
      return undefined;
    const problem = `Cannot watch ${directory}: ${getErrorMessage(cause)}.`;
    const hint = "Raise the system's limit, or set poll: true.";
    throw new TideError('WATCH_FAILED', problem, { path: directory, option: 'poll' }, { cause, hint });
  }
}

/**
 * Listens to the entry `name` of `directory`, or to all entries if `name` is undefined. A watch is bound to an
 * inode, so each call reopens it. To miss no event, subscribe again before unsubscribing.
 */
export function listenToDirectory(
  directory: string,
  name: string | undefined,
  listener: Listener,
): Subscription {
  const shared: SharedWatcher = sharedWatchers.get(directory) ?? { listeners: new Map() };
  const previousWatcher = shared.watcher;
  shared.watcher = openWatcher(directory, shared);
  previousWatcher?.close();
  sharedWatchers.set(directory, shared);

  const uniqueListener: Listener = (changedName) => listener(changedName);
  const group = shared.listeners.getOrInsert(name, new Set()).add(uniqueListener);
  return new Subscription(() => {
    group.delete(uniqueListener);
    if (group.size === 0) shared.listeners.delete(name);
    if (shared.listeners.size > 0) return;
    shared.watcher?.close();
    sharedWatchers.delete(directory);
  });
}

/** Returns the target of a symbolic link, null for any other entry, and undefined if `path` is inaccessible. */
function tryReadLink(path: string): string | null | undefined {
  try {
    return lstatSync(path).isSymbolicLink() ? readlinkSync(path) : null;
  } catch {
    return undefined;
  }
}

/** Listens to each existing component in the resolution of the absolute `path`, following symbolic links. */
export function listenToResolutionPath(path: string, listener: () => void): Subscription {
  const subscription = new Subscription();
  const components: string[] = [];
  let directory = '';
  let symlinkCount = 0;

  function prependComponents(target: string): void {
    const { root } = parse(target);
    if (isAbsolute(target)) directory = root;
    components.unshift(...target.slice(root.length).split(sep));
  }

  try {
    prependComponents(path);
    while (components.length > 0 && symlinkCount <= MAX_SYMLINKS) {
      const name = components.shift()!;
      if (name === '..') directory = dirname(directory);
      if (name === '' || name === '.' || name === '..') continue;
      subscription.add(listenToDirectory(directory, name, listener));
      const target = tryReadLink(join(directory, name));
      if (target === undefined) break;
      if (target === null) directory = join(directory, name);
      else {
        symlinkCount++;
        prependComponents(target);
      }
    }
  } catch (error) {
    subscription.unsubscribe();
    throw error;
  }
  return subscription;
}
