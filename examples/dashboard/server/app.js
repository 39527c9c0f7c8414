import { createReadStream } from 'node:fs';
import { stat } from 'node:fs/promises';
import { Readable } from 'node:stream';
import { serveStatic } from '@hono/node-server/serve-static';
import { Hono } from 'hono';
import { csrf } from 'hono/csrf';
import { secureHeaders } from 'hono/secure-headers';
import { streamHandler } from 'rx-tide/server';

const LOOPBACK = /^(127\.0\.0\.1|localhost)(:\d+)?$/;

/**
 * The page, the streams, the sample file and the controls of the answers.
 *
 * @param {object} options
 * @param {import('rx-tide').Store} options.store
 * @param {import('./answers.js').Answers} options.answers
 * @param {string} options.pages The directory of the built page.
 * @param {Promise<string>} options.sample The path of the sample, once it is written.
 */
export function createApp({ store, answers, pages, sample }) {
  const streams = streamHandler(store, {
    basePath: '/streams',
    // The page may read everything. It writes only to close an answer, which is its Stop button.
    authorize: ({ action, namespace }) =>
      action === 'read' || (action === 'write' && namespace === 'answers'),
    requests: { every: 250 },
  });
  const noSources = ["'none'"];
  const contentSecurityPolicy = {
    defaultSrc: ["'self'"],
    baseUri: noSources,
    objectSrc: noSources,
    frameAncestors: noSources,
  };

  return (
    new Hono()
      // Prevents DNS rebinding, in which another site resolves its own host name to this machine.
      .use(async (context, next) =>
        LOOPBACK.test(context.req.header('host') ?? '') ? next() : context.text('Unknown host', 403),
      )
      .use(csrf(), secureHeaders({ contentSecurityPolicy, strictTransportSecurity: false }))
      .all('/streams/*', (context) => streams(context.req.raw))
      .post('/answers/:topic', async (context) => {
        const id = await answers.start(context.req.param('topic'));
        return id ? context.text(id) : context.text('There is no such question.', 404);
      })
      .post('/answers/:id/:fault{crash|stall}', (context) => {
        const isRunning = answers.injectFault(context.req.param('id'), context.req.param('fault'));
        return isRunning ? context.body(null, 204) : context.text('That producer has ended.', 404);
      })
      .get('/orders.csv', async () => {
        const path = await sample;
        const { size, mtimeMs } = await stat(path);
        // The worker caches a URL's columns for as long as its ETag stays the same.
        const headers = {
          'content-type': 'text/csv',
          'content-length': `${size}`,
          etag: `"${mtimeMs}"`,
          'cache-control': 'no-store',
        };
        return new Response(/** @type {ReadableStream} */ (Readable.toWeb(createReadStream(path))), {
          headers,
        });
      })
      .get('*', serveStatic({ root: pages }))
  );
}
