import { browserCache } from 'rx-tide';
import { describe, expect, it } from 'vitest';
import { usePage } from '../support/page.ts';

declare const tide;

const openPage = usePage({
  'page.js': `
    import { browserCache } from 'rx-tide';
    window.tide = { browserCache };`,
});

describe('browserCache', () => {
  it('persists a value across a reload, per cache name, until it is deleted', async () => {
    const page = await openPage();
    await page.evaluate(async () => {
      const cache = tide.browserCache('one');
      await Promise.all([
        cache.set('a', 'old'),
        cache.set('a', 'new'),
        cache.set('b', 'gone'),
        cache.delete('b'),
      ]);
    });
    await page.reload();
    const values = await page.evaluate(() =>
      Promise.all([
        tide.browserCache('one').get('a'),
        tide.browserCache('one').get('b'),
        tide.browserCache('two').get('a'),
      ]),
    );
    expect(values).toEqual(['new', undefined, undefined]);
  });

  it('evicts the least recently used entry, and never exceeds maxBytes', async () => {
    const values = await (
      await openPage()
    ).evaluate(async () => {
      // Each entry is ten characters, so three fit.
      const cache = tide.browserCache('small', { maxBytes: 60 });
      for (const key of 'abcc') await cache.set(key, '123456789');
      await cache.get('a');
      await cache.set('d', '123456789');
      await cache.set('c', 'x'.repeat(100));
      return Promise.all(['a', 'b', 'c', 'd'].map(async (key) => (await cache.get(key)) !== undefined));
    });
    expect(values).toEqual([true, false, false, true]);
  });

  it('lets its database be deleted, and then works again', async () => {
    const values = await (
      await openPage()
    ).evaluate(async () => {
      const cache = tide.browserCache('one');
      await cache.set('a', '1');
      await new Promise((resolve) => (indexedDB.deleteDatabase('rx-tide:one').onsuccess = resolve));
      await cache.set('b', '2');
      return [await cache.get('a'), await cache.get('b')];
    });
    expect(values).toEqual([undefined, '2']);
  });

  it('can be created where there is no IndexedDB, and fails only when it is used', async () => {
    await expect(browserCache('server').get('a')).rejects.toThrow(/indexedDB/);
    expect(() => browserCache('')).toThrow(/name must be a non-empty string/);
  });
});
