import * as fc from 'fast-check';
import { expect, it } from 'vitest';
import { decodeReadResponses, encodeReadResponse } from '../../../src/http/client/wire.ts';

const texts = fc.array(fc.string({ unit: fc.constantFrom('1', '\n', 'é'), minLength: 1 }), { maxLength: 4 });
const createReadResponse = (values: string[]) => ({
  id: 'id',
  lastOffset: 2 * values.length + 9,
  behind: false,
  done: false,
  batches: values.map((text, index) => ({
    first: 10 + 2 * index,
    count: 2,
    time: index,
    kind: 'k\n',
    text,
    bytes: 7,
  })),
});
const responses = fc.array(texts.map(createReadResponse), { minLength: 1, maxLength: 4 });

it('decodes concatenated responses', async () => {
  await fc.assert(
    fc.property(responses, (values) => {
      expect(decodeReadResponses(values.map(encodeReadResponse).join(''))).toEqual(values);
    }),
  );
});

it('rejects a truncated response', async () => {
  await fc.assert(
    fc.property(responses, fc.nat(), (values, length) => {
      const texts = values.map(encodeReadResponse);
      const last = texts.pop()!;
      const truncated = texts.join('') + last.slice(0, 1 + (length % (last.length - 1)));
      expect(() => decodeReadResponses(truncated)).toThrow(SyntaxError);
    }),
  );
});
