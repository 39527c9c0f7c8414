import { execFile } from 'node:child_process';
import { createHash } from 'node:crypto';
import { readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { promisify } from 'node:util';
import { watchDir } from 'rx-tide/node';
import { expect, onTestFinished, vi } from 'vitest';

/** The quoted URL of the built `rx-tide/node`, for scripts to import. */
export const BUILT_NODE_ENTRY = JSON.stringify(new URL('../../dist/node.js', import.meta.url));

/** Runs a module in a child process, and returns its standard output. */
export async function runScript(script, args, timeout = 25_000) {
  const nodeArgs = ['--input-type=module', '-e', script, ...args];
  return (await promisify(execFile)(process.execPath, nodeArgs, { timeout })).stdout;
}

export const computeSha256 = (content) => createHash('sha256').update(content).digest('hex');

/** The timeout is below the 30 s of the fallback poll, so that only an event or a configured poll can pass a test. */
export const waitUntil = (check) => vi.waitFor(check, { timeout: 20_000, interval: 10 });

/** Returns the hash of each file under a directory, by relative path. */
export function readDiskState(directory) {
  const names = statSync(directory, { throwIfNoEntry: false })
    ? readdirSync(directory, { recursive: true })
    : [];
  return Object.fromEntries(
    names
      .map(String)
      .filter((name) => statSync(join(directory, name), { throwIfNoEntry: false })?.isFile())
      .map((name) => [name, computeSha256(readFileSync(join(directory, name)))]),
  );
}

/** Collects a watcher's events until the test ends, with paths relative to `directory`. */
export function recordEvents(events$, directory) {
  const events = [];
  let failure;
  const subscription = events$.subscribe({
    next: (event) => events.push({ ...event, path: relative(directory, event.path) }),
    error: (error) => (failure = error),
  });
  onTestFinished(() => subscription.unsubscribe());
  const getState = () => {
    if (failure) throw failure;
    const last = new Map(events.map(({ path, hash }) => [path, hash]));
    return Object.fromEntries([...last].filter(([, hash]) => hash !== ''));
  };
  return {
    events,
    getState,
    subscription,
    /** Waits until the events match these contents. */
    waitForState: (files) =>
      waitUntil(() =>
        expect(getState()).toEqual(
          Object.fromEntries(Object.entries(files).map(([name, content]) => [name, computeSha256(content)])),
        ),
      ),
  };
}

/**
 * Watches a directory. `takeNewEvents()` returns the events since its last call. It writes a marker file and waits for
 * its event, twice, so every earlier change has been emitted by then.
 */
export async function startWatch(directory, options = {}) {
  const recorder = recordEvents(watchDir(directory, options), directory);
  let markerCount = 0;
  let takenCount = 0;
  async function takeNewEvents() {
    for (const marker of [String(markerCount++), String(markerCount++)]) {
      writeFileSync(join(directory, 'mark.csv'), marker);
      await waitUntil(() => expect(recorder.getState()['mark.csv']).toBe(computeSha256(marker)));
    }
    const events = recorder.events.slice(takenCount).filter(({ path }) => path !== 'mark.csv');
    takenCount = recorder.events.length;
    return events;
  }
  return { ...recorder, takeNewEvents, initialEvents: await takeNewEvents() };
}
