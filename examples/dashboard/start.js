// Builds the page, and serves it on loopback with a disk store behind it.
import { join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';
import { serve } from '@hono/node-server';
import react from '@vitejs/plugin-react';
import { diskStore } from 'rx-tide/node';
import { build } from 'vite';
import { Answers } from './server/answers.js';
import { writeSample } from './server/sample.js';
import { createApp } from './server/app.js';
import { generateTraffic } from './server/traffic.js';

const root = fileURLToPath(new URL('.', import.meta.url));
const { values: options } = parseArgs({
  options: {
    port: { type: 'string', default: '4438' },
    dir: { type: 'string', default: join(root, '../../.cache/dashboard') },
  },
});
const directory = resolve(options.dir);
const pages = join(directory, 'pages');

await build({
  root,
  configFile: false,
  logLevel: 'error',
  plugins: [react()],
  worker: { format: 'es' },
  build: { outDir: pages, emptyOutDir: true, assetsInlineLimit: 0 },
});

const store = diskStore(join(directory, 'streams'));
const answers = new Answers(store);
const app = createApp({ store, answers, pages, sample: writeSample(join(directory, 'orders.csv')) });
const server = serve(
  { fetch: app.fetch, hostname: '127.0.0.1', port: Number(options.port) },
  async ({ port }) => {
    await generateTraffic(store.stream('traffic'));
    await answers.resume();
    console.log(`The dashboard is at http://127.0.0.1:${port}`);
  },
);
server.on('error', ({ message }) => {
  console.error(`${message}. Choose another port with: npm start -- --port 4500`);
  process.exit(1);
});
