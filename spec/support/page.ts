import { afterAll, beforeAll, onTestFinished } from 'vitest';
import { bundle, launchBrowser } from './browser.ts';
import { openServer } from './server.ts';

/** Serves bundled modules under a strict policy, and gives a function that opens a fresh tab running `page.js`. */
export function usePage(modules: Record<string, string>) {
  let browser, server;
  beforeAll(async () => {
    const scripts = new Map<string, string>();
    for (const [name, code] of Object.entries(modules)) scripts.set(`/${name}`, await bundle(code));
    browser = await launchBrowser();
    server = await openServer(({ url }) => {
      const { pathname } = new URL(url);
      const isPage = pathname === '/';
      const body = isPage
        ? '<!doctype html><main></main><script type="module" src="/page.js"></script>'
        : scripts.get(pathname);
      const headers = {
        'content-type': isPage ? 'text/html' : 'text/javascript',
        'content-security-policy': "default-src 'self'",
      };
      return new Response(body, { status: body ? 200 : 404, headers });
    });
  });
  afterAll(async () => {
    await browser?.close();
    server?.close();
  });
  return async () => {
    const page = await browser.newPage();
    onTestFinished(() => page.close());
    await page.goto(server.url);
    return page;
  };
}
