// A mock language model. Replace it with a provider's, such as `openai('gpt-5')`.
import { setTimeout as sleep } from 'node:timers/promises';
import { MockLanguageModelV4 } from 'ai/test';

export const ANSWER =
  'Tides follow the Moon. Its gravity pulls the ocean into two bulges, and the Earth turns through both of them each day, so most coasts have two high tides about twelve hours and twenty-five minutes apart. When the Sun and the Moon line up, their pulls add and the range is largest: a spring tide. When they are at right angles, the range is smallest: a neap tide.';

const WORD_INTERVAL_MS = 80;

async function* streamWords(abortSignal, failsMidway) {
  console.log('model started');
  abortSignal.addEventListener('abort', () => console.log('model aborted'));
  yield { type: 'text-start', id: 'text' };
  for (const [index, delta] of ANSWER.split(/(?<= )/).entries()) {
    if (failsMidway && index === 15) throw new Error('The mock model failed on request.');
    await sleep(WORD_INTERVAL_MS, undefined, { signal: abortSignal });
    yield { type: 'text-delta', id: 'text', delta };
  }
  yield { type: 'text-end', id: 'text' };
  yield { type: 'finish', finishReason: { unified: 'stop' }, usage: { inputTokens: {}, outputTokens: {} } };
}

/** A question that contains "fail" makes every attempt fail, and one that contains "retry" only the first. */
export function createModel(attempt) {
  return new MockLanguageModelV4({
    async doStream({ prompt, abortSignal }) {
      const question = prompt.at(-1).content[0].text;
      const failsMidway = question.includes('fail') || (question.includes('retry') && attempt === 1);
      return { stream: ReadableStream.from(streamWords(abortSignal, failsMidway)) };
    },
  });
}
