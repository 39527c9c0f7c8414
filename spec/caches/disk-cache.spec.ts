import * as fs from 'node:fs';
import { join } from 'node:path';
import * as fc from 'fast-check';
import { processBuffered } from 'rx-tide';
import { diskCache, readRows } from 'rx-tide/node';
import { describe, expect, it, vi } from 'vitest';
import { createTempDirectory } from '../support/directories.ts';
import { BUILT_NODE_ENTRY, runScript } from '../watch/support.ts';

const listFiles = (directory) => fs.readdirSync(directory).map((name) => join(directory, name));
const getTotalSize = (directory) =>
  listFiles(directory).reduce((sum, path) => sum + fs.statSync(path).size, 0);

describe('diskCache', () => {
  it('returns any string under any key, to another instance, and stays in its directory', async () => {
    const base = createTempDirectory();
    const directory = join(base, 'cache');
    const text = fc.oneof(fc.string({ unit: 'binary' }), fc.constantFrom('../x', '\ud800', ''));
    const property = fc.asyncProperty(text, text, async (key, value) => {
      await diskCache(directory).set(key, value);
      expect(await diskCache(directory).get(key)).toBe(value);
      await diskCache(directory).delete(key);
      expect(await diskCache(directory).get(key)).toBeUndefined();
    });
    await fc.assert(property, { numRuns: 40 });
    expect(fs.readdirSync(base, { recursive: true })).toEqual(['cache']);
  });

  it("caches a file's result by content, not by name or mtime", async () => {
    const directory = createTempDirectory();
    const cache = diskCache(join(directory, 'cache'));
    const set = vi.spyOn(cache, 'set');
    async function computeTotal(name, price) {
      const path = join(directory, name);
      fs.writeFileSync(path, `price\n${price}\n`);
      fs.utimesSync(path, 1, 1);
      const request = { aggregate: { total: { op: 'sum', field: 'price' } } };
      const { rows } = await processBuffered(readRows(path), request, { cache });
      await Promise.all(set.mock.results.map(({ value }) => value));
      return [rows[0].total, set.mock.calls.length];
    }
    expect(await computeTotal('a.csv', 5)).toEqual([5, 1]);
    expect(await computeTotal('b.csv', 5)).toEqual([5, 1]);
    expect(await computeTotal('a.csv', 6)).toEqual([6, 2]);
  });

  it('reads an entry that release 0.1.0 wrote', async () => {
    const directory = createTempDirectory();
    fs.cpSync(join(import.meta.dirname, 'fixtures/disk-cache-1'), directory, { recursive: true });
    expect(await diskCache(directory).get('key é')).toBe('value 😀');
  });

  it('misses on an entry that is changed or truncated at any byte, or that belongs to another key', async () => {
    const directory = createTempDirectory();
    const cache = diskCache(directory);
    await cache.set('key', 'value');
    const [path] = listFiles(directory);
    const entry = fs.readFileSync(path);
    for (let index = 0; index < entry.length; index++) {
      for (const corrupt of [entry.subarray(0, index), entry.with(index, entry[index] ^ 1)]) {
        fs.writeFileSync(path, corrupt);
        expect(await cache.get('key')).toBeUndefined();
      }
    }
    await cache.set('other', 'wrong');
    fs.copyFileSync(
      listFiles(directory).find((entry) => entry !== path),
      path,
    );
    expect(await cache.get('key')).toBeUndefined();
    await cache.set('key', 'fixed');
    expect(await cache.get('key')).toBe('fixed');
  });

  it('stays within maxBytes by evicting the least recently used entries, and only its own files', async () => {
    const directory = createTempDirectory();
    fs.writeFileSync(join(directory, 'notes.txt'), '');
    const cache = diskCache(directory, { maxBytes: 200_000 });
    for (let index = 0; index < 60; index++) {
      await cache.set(`key ${index}`, 'x'.repeat(8000));
      expect(await cache.get('key 0')).toBeDefined();
      expect(getTotalSize(directory)).toBeLessThanOrEqual(200_000);
    }
    expect(await cache.get('key 1')).toBeUndefined();
    expect(await cache.get('key 50')).toBeDefined();
    expect(fs.existsSync(join(directory, 'notes.txt'))).toBe(true);
  });

  it('removes the old value when a new one exceeds maxBytes', async () => {
    const cache = diskCache(createTempDirectory(), { maxBytes: 10_000 });
    await cache.set('key', 'small');
    await cache.set('key', 'x'.repeat(20_000));
    expect(await cache.get('key')).toBeUndefined();
  });

  it('makes entries unreadable to other users, and names a directory that it cannot write', async () => {
    const directory = createTempDirectory();
    await diskCache(directory).set('key', 'value');
    const [path] = listFiles(directory);
    expect(fs.statSync(path).mode & 0o077).toBe(0);
    await expect(diskCache(path).set('key', 'value')).rejects.toMatchObject({ code: 'WRITE_FAILED' });
  });

  it('never returns a torn or foreign value while several processes write, read and evict', async () => {
    const directory = createTempDirectory();
    const script = `
      import { processBuffered } from 'rx-tide';
import { diskCache, readRows } from ${BUILT_NODE_ENTRY};
      const [directory, letter] = process.argv.slice(1);
      const cache = diskCache(directory, { maxBytes: 300_000 });
      const seen = new Set();
      for (let index = 0; index < 200; index++) {
        await cache.set(String(index % 9), (index % 9) + letter.repeat(40_000));
        for (const key of '048') {
          const value = await cache.get(key);
          if (value) seen.add([value[0] === key, value.length, new Set(value.slice(1)).size].join());
        }
      }
      console.log([...seen].join(' '));`;
    const runs = ['a', 'b', 'c'].map((letter) => runScript(script, [directory, letter]));
    for (const stdout of await Promise.all(runs)) expect(stdout).toBe('true,40001,1\n');
    expect(getTotalSize(directory)).toBeLessThanOrEqual(300_000 * 1.3);
  });
});
