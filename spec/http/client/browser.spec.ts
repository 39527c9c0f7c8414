import { gzipSync } from 'node:zlib';
import { memoryStore, remoteStore } from 'rx-tide';
import { streamHandler } from 'rx-tide/server';
import { beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { bundle, launchBrowser } from '../../support/browser.ts';
import { createTempDirectory } from '../../support/directories.ts';
import { startNginx } from '../../support/nginx.ts';
import { listen, startServer, startFaultyProxy } from '../../support/server.ts';

// These run in the page.
declare const tide: any;
declare const received: unknown[][];
declare const written: number[];

const range = (count: number) => Array.from({ length: count }, (_, index) => index);
let browser;
let script;

beforeAll(async () => {
  script = await bundle(
    `import { csv, remoteStore } from 'rx-tide'; globalThis.tide = { csv, remoteStore };`,
  );
  browser = await launchBrowser();
  return () => browser.close();
});

/** Serves a page with the library, and leaves `/v1` to the handler. */
function servePage(handler?) {
  return listen((request) => {
    const { pathname } = new URL(request.url);
    if (pathname.startsWith('/v1/')) return handler(request);
    const [body, type] =
      pathname === '/tide.js'
        ? [script, 'javascript']
        : ['<script type="module" src="/tide.js"></script>', 'html'];
    return new Response(body, { headers: { 'content-type': `text/${type}` } });
  });
}

async function openPage(url: string) {
  const page = await browser.newPage();
  onTestFinished(() => page.close());
  await page.goto(url);
  return page;
}

describe('in Chromium', () => {
  it.each([
    ['directly', async (url) => url],
    ['behind nginx', startNginx],
  ])(
    'twenty streams of one tab are written and read exactly once through outages, %s',
    async (_, startFrontend) => {
      const origin = await servePage();
      const server = await startServer(['--dir', createTempDirectory(), '--cors', origin]);
      const proxy = await startFaultyProxy(server.url);
      const page = await openPage(origin);
      await page.evaluate(
        (url) => {
          const shared = Object.assign(globalThis, { received: [], written: [], isWriting: true }) as any;
          const tasks = Array.from({ length: 20 }, async (_, index) => {
            // A store for each, as twenty components would make them.
            const stream = tide.remoteStore(url, { heartbeat: 600 }).stream(`s${index}`);
            received[index] = [];
            const reading = stream.values().forEach(({ values }) => received[index].push(...values));
            const producer = stream.producer({ id: 'tab' });
            for (written[index] = 0; shared.isWriting; written[index]++)
              await producer.append([written[index]]);
            await stream.close();
            await reading;
          });
          shared.finished = Promise.all(tasks);
        },
        await startFrontend(proxy.url),
      );
      for (const fault of [
        () => {},
        () => server.stop().then(server.start),
        proxy.resetConnections,
        proxy.stallConnections,
        proxy.dropNextAppendResponse,
      ]) {
        await Promise.resolve(fault());
        const writtenCounts = await page.evaluate(() => written);
        await page.waitForFunction(
          (writtenCounts) => received.every(({ length }, index) => length > writtenCounts[index] + 3),
          writtenCounts,
          { timeout: 50_000 },
        );
      }
      await page.evaluate(() => Object.assign(globalThis as any, { isWriting: false }).finished);
      const result = await page.evaluate(() => ({ received, written }));
      expect(result.received).toEqual(result.written.map(range));
      expect(proxy.getDroppedResponseCount()).toBe(1);
    },
    120_000,
  );

  it('a plain append is stored once, though the browser sends it again when its response is lost', async () => {
    const store = memoryStore();
    const proxy = await startFaultyProxy(await servePage(streamHandler(store, { authorize: () => true })));
    const page = await openPage(proxy.url);
    const append = () => page.evaluate(() => tide.remoteStore('/').stream('s').append([1]));
    await append();
    proxy.dropNextAppendResponse();
    expect(await append()).toEqual({ firstOffset: 1, lastOffset: 1 });
    expect(proxy.getDroppedResponseCount()).toBe(1);
    expect((await store.stream('s').describe()).head).toBe(2);
  });

  it.each([
    ['gzipped, reports no progress before its end', true, {}],
    ['plain with exposed headers, reports progress', false, { 'access-control-expose-headers': '*' }],
  ])('a cross-origin download that is %s', async (_, isGzipped, corsHeaders) => {
    const text = `n\n${range(200_000).join('\n')}\n`;
    const body = isGzipped ? gzipSync(text) : Buffer.from(text);
    const headers = {
      'access-control-allow-origin': '*',
      'content-length': String(body.length),
      ...corsHeaders,
      ...(isGzipped && { 'content-encoding': 'gzip' }),
    };
    const url = await listen(() => new Response(body, { headers }));
    const page = await openPage(await servePage());
    const pages = await page.evaluate(async (url) => {
      const pages: { lastOffset: number; progress?: number }[] = [];
      await tide
        .csv(new URL(url))
        .forEach(({ lastOffset, progress }) => pages.push({ lastOffset, progress }));
      return pages;
    }, url);
    const firstHalf = pages.filter(({ lastOffset }) => lastOffset >= 0 && lastOffset < 100_000);
    expect(firstHalf.length).toBeGreaterThan(0);
    for (const { progress } of firstHalf)
      expect(progress).toEqual(isGzipped ? undefined : expect.toSatisfy((value) => value < 0.6));
  });

  it.each([{}, { 'content-encoding': 'gzip' }])(
    'reads a URL named .gz with the headers %j',
    async (extraHeaders) => {
      const headers = { 'access-control-allow-origin': '*', ...extraHeaders };
      const url = await listen(() => new Response(gzipSync(`n\n${range(50_000).join('\n')}\n`), { headers }));
      const page = await openPage(await servePage());
      const values = await page.evaluate(async (url) => {
        const rows: { n: number }[] = [];
        await tide.csv(new URL('/numbers.csv.gz', url)).forEach(({ values }) => rows.push(...values));
        return rows.map(({ n }) => n).join();
      }, url);
      expect(values).toBe(range(50_000).join());
    },
  );

  it('stored pages and scripts do not run, even on the same origin', async () => {
    const url = await servePage(streamHandler(memoryStore(), { authorize: () => true }));
    const code = `localStorage.ran = 'yes'`;
    const stored = {
      'text/html': `<script>${code}</script>`,
      'image/svg+xml': `<svg xmlns="http://www.w3.org/2000/svg"><script>${code}</script></svg>`,
      'text/javascript': code,
      'application/x-javascript': code,
      'text/plain': code,
    };
    const page = await openPage(url);
    for (const [type, body] of Object.entries(stored)) {
      const address = `${url}/v1/stream/${type}`;
      await fetch(address, { method: 'PUT', headers: { 'content-type': type }, body });
      await expect(page.addScriptTag({ url: address })).rejects.toThrow();
      await expect(page.goto(address)).rejects.toThrow(/Download is starting/);
    }
    expect(await page.evaluate(() => localStorage.ran)).toBeUndefined();
  });

  it('a page of a foreign origin can neither read nor write a server without tokens', async () => {
    const server = await startServer(['--dir', createTempDirectory()]);
    await fetch(`${server.url}/v1/stream/s`, { method: 'PUT', body: 'kept' });
    const page = await openPage(await servePage());
    const outcome = await page.evaluate(async (url) => {
      await fetch(`${url}/v1/stream/s`, { method: 'POST', mode: 'no-cors', body: 'forged' }).catch(() => {});
      return tide
        .remoteStore(url, { retryFor: 0 })
        .list()
        .catch((error) => error.message);
    }, server.url);
    expect(outcome).toContain('allows this origin');
    expect((await remoteStore(server.url).stream('s').describe()).head).toBe(1);
  });
});
