import * as fs from 'node:fs';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import * as fc from 'fast-check';
import { watchDir } from 'rx-tide/node';
import { expect, it } from 'vitest';
import { createTempDirectory } from '../support/directories.ts';
import { readDiskState, recordEvents, waitUntil } from './support.ts';

// Few names, so that files and directories often replace each other.
const path = fc
  .array(fc.constantFrom('a', 'b', 'a.tmp'), { minLength: 1, maxLength: 3 })
  .map((names) => names.join('/'));
const directory = fc.oneof(fc.constant(''), path);
const content = fc.constantFrom('', 'one', 'two', 'three');
const edit = fc.oneof(
  { weight: 4, arbitrary: fc.tuple(fc.constantFrom('write', 'append', 'save'), path, content) },
  { weight: 2, arbitrary: fc.tuple(fc.constant('rename'), path, path) },
  { weight: 2, arbitrary: fc.tuple(fc.constantFrom('remove', 'swap'), directory) },
  { weight: 3, arbitrary: fc.tuple(fc.constant('pause'), fc.constantFrom(0, 1, 3, 12)) },
);

function createEditor(base) {
  const getPath = (name) => join(base, 'root', name);
  const createParent = (name) => (fs.mkdirSync(dirname(getPath(name)), { recursive: true }), getPath(name));
  fs.mkdirSync(join(base, 'spare/a'), { recursive: true });
  fs.writeFileSync(join(base, 'spare/a/b'), 'spare');
  return {
    write: (name, text) => fs.writeFileSync(createParent(name), text),
    append: (name, text) => fs.appendFileSync(createParent(name), text),
    save(name, text) {
      fs.writeFileSync(createParent(`${name}.tmp`), text);
      fs.renameSync(getPath(`${name}.tmp`), getPath(name));
    },
    rename: (from, to) => fs.renameSync(getPath(from), createParent(to)),
    remove: (name) => fs.rmSync(getPath(name), { recursive: true }),
    swap(name) {
      if (!fs.statSync(getPath(name)).isDirectory()) return;
      fs.renameSync(getPath(name), join(base, 'between'));
      fs.renameSync(join(base, 'spare'), getPath(name));
      fs.renameSync(join(base, 'between'), join(base, 'spare'));
    },
    pause: (ms) => sleep(ms),
  };
}

it.each([
  ['notifications', { coalesce: 5 }],
  ['notifications and no coalescing', { coalesce: 0 }],
  ['polling', { coalesce: 5, poll: 4 }],
  ['polling and no coalescing', { coalesce: 0, poll: 4 }],
])('converges to the state of the disk after random edits, with %s', async (_mode, options) => {
  const rounds = fc.array(fc.array(edit, { minLength: 5, maxLength: 30 }), { minLength: 3, maxLength: 3 });
  const property = fc.asyncProperty(rounds, async (edits) => {
    const base = createTempDirectory();
    const root = join(base, 'root');
    const actions = createEditor(base);
    const { events, getState, subscription } = recordEvents(
      watchDir(root, { ...options, recursive: true }),
      root,
    );
    for (const round of edits) {
      for (const [action, ...args] of round) {
        try {
          const pause = actions[action](...args);
          if (pause) await pause;
        } catch (error) {
          // Many random edits are impossible, such as a write to a directory.
          if (!error.syscall) throw error;
        }
      }
      const disk = readDiskState(root);
      await waitUntil(() => expect(getState()).toEqual(disk));
    }
    subscription.unsubscribe();

    const last = new Map();
    for (const { path: name, kind, hash } of events) {
      const before = last.get(name) ?? '';
      expect(hash).not.toBe(before);
      if (kind !== 'Renamed')
        expect(kind).toBe(before === '' ? 'Created' : hash === '' ? 'Removed' : 'Modified');
      last.set(name, hash);
    }
  });
  await fc.assert(property, { numRuns: 15, endOnFailure: true });
});
