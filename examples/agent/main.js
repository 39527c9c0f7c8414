// A durable chat with a mock model: `npm run chat`. Servers that share STORE_DIR serve the same chats.
// With TEMPORAL_ADDRESS, answers run as workflows and survive the death of their server.
// It has no authentication, so it listens on the loopback interface only.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { serve } from '@hono/node-server';
import { build } from 'esbuild';
import { Hono } from 'hono';
import { createAnswerResponse, stopAnswer } from 'rx-tide/ai-sdk';
import { diskStore } from 'rx-tide/node';
import { answerQuestion, getAnswerName, loadMessages, MAX_ATTEMPTS, saveMessage } from './chats.js';

const { PORT = '3000', STORE_DIR = '.cache/agent', TEMPORAL_ADDRESS } = process.env;
const store = diskStore(STORE_DIR);

async function answerInProcess(chatId, questionId) {
  for (let attempt = 1; attempt <= MAX_ATTEMPTS; attempt++) {
    try {
      return await answerQuestion(store, chatId, questionId, attempt);
    } catch (error) {
      console.error(`Attempt ${attempt} failed: ${error.message}`);
    }
  }
}

const startAnswer = TEMPORAL_ADDRESS
  ? await (await import('./temporal.js')).startWorker(store, TEMPORAL_ADDRESS)
  : (chatId, questionId) => void answerInProcess(chatId, questionId);

async function findLastAnswer(chatId) {
  const question = (await loadMessages(store, chatId)).findLast(({ role }) => role === 'user');
  return question && store.stream(getAnswerName(chatId, question.id));
}

const { outputFiles } = await build({
  entryPoints: [join(import.meta.dirname, 'app.jsx')],
  bundle: true,
  minify: true,
  format: 'esm',
  jsx: 'automatic',
  write: false,
});

const app = new Hono()
  .get('/', (c) => c.html(readFileSync(join(import.meta.dirname, 'index.html'), 'utf8')))
  .get('/app.js', (c) => c.body(outputFiles[0].text, 200, { 'content-type': 'text/javascript' }))
  .post('/api/chat', async (c) => {
    const { id, messages } = await c.req.json();
    const question = messages.at(-1);
    await saveMessage(store, id, question);
    await startAnswer(id, question.id);
    return createAnswerResponse(store.stream(getAnswerName(id, question.id)), { signal: c.req.raw.signal });
  })
  .get('/api/chat/:id', async (c) => c.json(await loadMessages(store, c.req.param('id'))))
  .get('/api/chat/:id/stream', async (c) =>
    createAnswerResponse(await findLastAnswer(c.req.param('id')), { signal: c.req.raw.signal }),
  )
  .post('/api/chat/:id/stop', async (c) => {
    const answer = await findLastAnswer(c.req.param('id'));
    if (answer) await stopAnswer(answer);
    return c.body(null, 204);
  });

serve({ fetch: app.fetch, hostname: '127.0.0.1', port: Number(PORT) }, ({ port }) =>
  console.log(`Open http://127.0.0.1:${port}`),
);
