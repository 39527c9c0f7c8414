import { Chat } from '@ai-sdk/react';
import { DefaultChatTransport } from 'ai';
import { memoryStore } from 'rx-tide';
import { createAnswerResponse, stopAnswer, writeAnswer } from 'rx-tide/ai-sdk';
import { afterEach, expect, it, vi } from 'vitest';
import { trackReads } from '../../support/track-reads.ts';

afterEach(() => vi.useRealTimers());

const startMessage = (messageId: string) => ({ type: 'start', messageId });
const startStep = (text: string) => [
  { type: 'start-step' },
  { type: 'text-start', id: 't' },
  { type: 'text-delta', id: 't', delta: text },
];
const END_STEP = [{ type: 'text-end', id: 't' }, { type: 'finish-step' }];

/** Starts an attempt whose chunks the test supplies. */
async function startAttempt(stream, options = {}) {
  let controller;
  const chunks = new ReadableStream({ start: (each) => void (controller = each) });
  const started = Promise.withResolvers();
  const outcome = writeAnswer(stream, (signal) => (started.resolve(signal), chunks), options).catch(
    (error) => error,
  );
  const signal = await started.promise;
  return {
    signal,
    outcome,
    controller,
    send: (...list) => list.flat().forEach((chunk) => controller.enqueue(chunk)),
  };
}

/** Connects the AI SDK's client to the stream. */
function connectClient(stream, options = {}) {
  const chat = new Chat({
    transport: new DefaultChatTransport({ fetch: async () => createAnswerResponse(stream, options) }),
  });
  const getParts = () =>
    chat.messages.slice(1).map(({ parts }) => parts.map((part) => part.text ?? part.type));
  const waitForParts = (parts) => vi.waitFor(() => expect(getParts()).toEqual([parts]), 10_000);
  return { chat, getParts, waitForParts, ended: chat.sendMessage({ text: 'question' }) };
}

const createStream = () => memoryStore().stream('answer');

it('replaces the text of a superseded attempt in the same message, and aborts its model', async () => {
  const stream = createStream();
  const client = connectClient(stream);
  const first = await startAttempt(stream, { attempt: 1 });
  first.send(startMessage('first'), startStep('abandoned'));
  await client.waitForParts(['step-start', 'abandoned']);
  const second = await startAttempt(stream, { attempt: 2 });
  expect(await first.outcome).toBe('superseded');
  expect(first.signal.aborted).toBe(true);
  second.send(startMessage('second'), startStep('one'), END_STEP, startStep('two'), END_STEP);
  second.controller.close();
  expect(await second.outcome).toBe('completed');
  const lateClient = connectClient(stream);
  for (const { ended, getParts, chat } of [client, lateClient]) {
    await ended;
    expect(getParts()).toEqual([['step-start', 'one', 'step-start', 'two']]);
    expect([chat.status, chat.lastMessage.id]).toEqual(['ready', 'first']);
  }
});

it('cuts the response when a retry replaces several steps, so that the client resumes with the new ones', async () => {
  const stream = createStream();
  const client = connectClient(stream);
  const first = await startAttempt(stream, { attempt: 1, willRetry: true });
  first.send(startMessage('id'), startStep('one'), END_STEP, startStep('two'));
  await client.waitForParts(['step-start', 'one', 'step-start', 'two']);
  first.send({ type: 'error', errorText: 'overloaded' });
  expect(await first.outcome).toMatchObject({ code: 'STREAM_ABORTED', details: { reason: 'overloaded' } });
  const second = await startAttempt(stream, { attempt: 2 });
  second.send(startMessage('id'), startStep('new'), END_STEP);
  second.controller.close();
  await client.ended;
  expect(client.chat.error).toMatchObject({ code: 'PRODUCER_FENCED' });
  await client.chat.resumeStream();
  expect(client.getParts()).toEqual([['step-start', 'new']]);
});

it.each([
  ['an error chunk', (attempt) => attempt.send({ type: 'error', errorText: 'overloaded' }), 'overloaded'],
  [
    "an error for the abort chunk of a model's timeout",
    (attempt) => attempt.send({ type: 'abort', reason: 'TimeoutError' }),
    'An error occurred.',
  ],
  [
    'a thrown error, without its message',
    (attempt) => attempt.controller.error(new Error('secret')),
    'An error occurred.',
  ],
])('shows clients %s', async (_, fail, message) => {
  const stream = createStream();
  const client = connectClient(stream);
  const attempt = await startAttempt(stream);
  attempt.send(startMessage('id'), startStep('partial'));
  await client.waitForParts(['step-start', 'partial']);
  fail(attempt);
  expect(await attempt.outcome).toBeInstanceOf(Error);
  for (const { ended, chat, getParts } of [client, connectClient(stream)]) {
    await ended;
    expect(chat.error.message).toBe(message);
    expect(getParts()).toEqual([['step-start', 'partial']]);
  }
});

it('stops an answer, keeps its text, and does not call the model of a later attempt', async () => {
  const stream = createStream();
  const client = connectClient(stream);
  const attempt = await startAttempt(stream);
  attempt.send(startMessage('id'), startStep('partial'));
  await client.waitForParts(['step-start', 'partial']);
  await stopAnswer(stream);
  await stopAnswer(stream);
  expect([await attempt.outcome, attempt.signal.aborted]).toEqual(['stopped', true]);
  await client.ended;
  expect([client.chat.status, client.getParts()]).toEqual(['ready', [['step-start', 'partial']]]);
  const generate = vi.fn();
  expect(await writeAnswer(stream, generate, { attempt: 1 })).toBe('stopped');
  expect(generate).not.toHaveBeenCalled();
});

it('rejects a second writer with the same attempt, and lets the first finish', async () => {
  const stream = createStream();
  const attempt = await startAttempt(stream);
  await expect(writeAnswer(stream, vi.fn())).rejects.toMatchObject({ code: 'SEQUENCE_CONFLICT' });
  attempt.send({ type: 'data-time', data: { time: new Date(0), absent: undefined } });
  attempt.controller.close();
  expect(await attempt.outcome).toBe('completed');
  expect(await createAnswerResponse(stream).text()).toContain('{"time":"1970-01-01T00:00:00.000Z"}');
});

it('waits for a silent writer, and shows an error 30 s after the last sign of one', async () => {
  vi.useFakeTimers();
  const stream = createStream();
  const client = connectClient(stream);
  const controller = new AbortController();
  const attempt = await startAttempt(stream, { signal: controller.signal });
  await vi.advanceTimersByTimeAsync(100_000);
  controller.abort(new Error('shutdown'));
  expect(await attempt.outcome).toMatchObject({ message: 'shutdown' });
  await vi.advanceTimersByTimeAsync(24_000);
  expect(client.chat.error).toBeUndefined();
  await vi.advanceTimersByTimeAsync(7000);
  await client.ended;
  expect(client.chat.error.message).toBe('The answer was interrupted.');
});

it.each(['cancels the body', 'aborts the request'])('ends the read of a client that %s', async (action) => {
  const store = memoryStore();
  const getReadCount = trackReads(store, 'answer');
  const controller = new AbortController();
  const { body } = createAnswerResponse(store.stream('answer'), { signal: controller.signal });
  expect(getReadCount()).toBe(1);
  if (action === 'cancels the body') await body.cancel();
  else controller.abort();
  await vi.waitFor(() => expect(getReadCount()).toBe(0));
});

it('responds with 204 when there is no answer to resume', () => {
  expect(createAnswerResponse(undefined).status).toBe(204);
});
