// A chat is a stream of its messages. Each answer also has a stream of its own, with its chunks.
import { convertToModelMessages, streamText, toUIMessageStream } from 'ai';
import { writeAnswer } from 'rx-tide/ai-sdk';
import { createModel } from './model.js';

export const MAX_ATTEMPTS = 3;

export const getAnswerName = (chatId, questionId) => `answers/${chatId}/${questionId}`;

export async function saveMessage(store, chatId, message) {
  await store.stream(`chats/${chatId}`).append([message]);
}

/** A message that was saved twice keeps its position and its last version. */
export async function loadMessages(store, chatId) {
  const addMessage = (messages, { body }) => messages.set(body.id, body);
  const { value } = await store
    .stream(`chats/${chatId}`)
    .reduce(addMessage, new Map(), { timeout: 10_000, idle: 0 });
  return [...value.values()];
}

/** Runs one attempt of the answer to a question. */
export async function answerQuestion(store, chatId, questionId, attempt, signal) {
  const history = await loadMessages(store, chatId);
  const messages = history.slice(0, history.findIndex(({ id }) => id === questionId) + 1);
  const answer = store.stream(getAnswerName(chatId, questionId));
  // `onEnd` also runs for an attempt that a later one superseded, whose message must not be saved.
  const saveAnswer = async ({ responseMessage }) => {
    const { producers } = await answer.describe();
    if (producers.some((producer) => producer.attempt > attempt)) return;
    await saveMessage(store, chatId, responseMessage);
  };
  const generate = async (abortSignal) => {
    const { stream } = streamText({
      model: createModel(attempt),
      messages: await convertToModelMessages(messages),
      abortSignal,
    });
    return toUIMessageStream({
      stream,
      originalMessages: messages,
      generateMessageId: () => `answer-${questionId}`,
      onEnd: saveAnswer,
    });
  };
  return writeAnswer(answer, generate, { attempt, willRetry: attempt < MAX_ATTEMPTS, signal });
}
