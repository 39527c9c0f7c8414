import { memoryStore } from 'rx-tide';
import { stopAnswer } from 'rx-tide/ai-sdk';
import { expect, it } from 'vitest';
import { answerQuestion, getAnswerName, loadMessages, saveMessage } from '../../../examples/agent/chats.js';
import { waitUntil } from '../../support/temporal.ts';

it('saves the partial message of a stopped attempt, but not that of a superseded one', async () => {
  const store = memoryStore();
  const answer = store.stream(getAnswerName('chat', 'question'));
  const waitForText = (attempt: number) =>
    answer.take({
      timeout: 10_000,
      idle: 10_000,
      until: (record) => record.attempt === attempt && record.body.type === 'text-delta',
    });
  await saveMessage(store, 'chat', {
    id: 'question',
    role: 'user',
    parts: [{ type: 'text', text: 'Tides?' }],
  });
  const first = answerQuestion(store, 'chat', 'question', 1);
  await waitForText(1);
  const second = answerQuestion(store, 'chat', 'question', 2);
  expect(await first).toBe('superseded');
  await waitForText(2);
  expect(await loadMessages(store, 'chat')).toMatchObject([{ role: 'user' }]);
  await stopAnswer(answer);
  expect(await second).toBe('stopped');
  await waitUntil(async () =>
    expect(await loadMessages(store, 'chat')).toMatchObject([{ role: 'user' }, { role: 'assistant' }]),
  );
});
