import * as fc from 'fast-check';
import { memoryStore } from 'rx-tide';
import { streamHandler } from 'rx-tide/server';
import { expect, it } from 'vitest';
import { createCommandRequest } from './requests.ts';

const handler = streamHandler(memoryStore(), {
  authorize: () => true,
  rateLimits: { requestsPerSecond: Infinity },
});

async function getAppendStatus(...bodies: string[]) {
  return (await handler(createCommandRequest('append', [`[${bodies.length}]`, ...bodies].join('\n')))).status;
}

function isFiniteJson(text: string) {
  try {
    JSON.parse(text, (_, value) => {
      if (value === Infinity || value === -Infinity) throw new Error('not finite');
      return value;
    });
    return true;
  } catch {
    return false;
  }
}

const token = fc.constantFrom(
  ...'[]{},:"\\ \t\0-+.e019u'.split(''),
  '"a"',
  '"a":',
  'true',
  'null',
  'e+99',
  'e+999',
);
const tokenSequence = fc.array(token, { maxLength: 8 }).map((tokens) => tokens.join(''));
const mutatedJson = fc
  .tuple(fc.json({ maxDepth: 4 }), fc.nat(), fc.nat(1), fc.oneof(token, fc.constant('')))
  .map(([text, position, deleteCount, insertion]) => {
    const index = position % (text.length + 1);
    return text.slice(0, index) + insertion + text.slice(index + deleteCount);
  });

it('accepts exactly the bodies that are JSON with finite numbers', async () => {
  await fc.assert(
    fc.asyncProperty(fc.oneof(tokenSequence, mutatedJson), async (text) => {
      expect(await getAppendStatus(text)).toBe(isFiniteJson(text) ? 200 : 400);
    }),
    { numRuns: 1000 },
  );
});

it.each(['', '[1,]', '{"a":1,}', '[1 2]', '{"a"}', '1,2', '01', '1.', '"\\x"', '"\\u12"', '9'.repeat(400)])(
  'rejects %j among valid bodies',
  async (text) => expect(await getAppendStatus('1', text, '2')).toBe(400),
);
