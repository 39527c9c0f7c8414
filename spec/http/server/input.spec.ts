import { createParser } from 'eventsource-parser';
import * as fc from 'fast-check';
import { memoryStore } from 'rx-tide';
import { streamHandler } from 'rx-tide/server';
import { describe, expect, it } from 'vitest';
import {
  BASE_URL,
  createCommandRequest,
  createFollowRequest,
  createPostRequest,
  createPutRequest,
  createSpiedStore,
} from './requests.ts';

const ALLOW_ALL = { authorize: () => true };
const JSON_TYPE = 'application/json';
const createGetRequest = (path: string) => new Request(`${BASE_URL}/v1/${path}`);
const createAppendRequest = (...lines: string[]) =>
  createCommandRequest('append', [`[{"type":"append","bodies":${lines.length}}]`, ...lines].join('\n'));
const deep = '['.repeat(100_000) + ']'.repeat(100_000);

function parseEvents(text: string) {
  const events: any[] = [];
  createParser({ onEvent: (event) => events.push(event) }).feed(text);
  return events;
}

describe('bad input is rejected before any store call', () => {
  it.each<[string, () => Request, number, string]>([
    ['a long name', () => createPutRequest('n'.repeat(513)), 400, 'INVALID_NAME'],
    ['an empty name', () => createPutRequest(''), 400, 'INVALID_NAME'],
    ['a control character', () => createPutRequest('a%00b'), 400, 'INVALID_NAME'],
    ['a parent directory', () => createPutRequest('a%2F..%2Fb'), 400, 'INVALID_NAME'],
    ['a broken escape', () => createPutRequest('a%ff'), 400, 'INVALID_NAME'],
    ['a bad namespace', () => createPutRequest('s?namespace=a//b'), 400, 'INVALID_NAME'],
    ['the reserved prefix', () => createPutRequest('__ds/subscriptions/x'), 404, 'UNKNOWN_ROUTE'],
    ['a carriage return in a string', () => createAppendRequest('"a\rb"'), 400, 'BAD_REQUEST'],
    ['an unknown route', () => createGetRequest('nothing'), 404, 'UNKNOWN_ROUTE'],
    ['no stream', () => createGetRequest('records'), 400, 'BAD_REQUEST'],
    ['a bare offset', () => createGetRequest('stream/s?offset=5'), 400, 'BAD_REQUEST'],
    [
      'an unsafe offset',
      () => createGetRequest(`stream/s?offset=${'0'.repeat(16)}_${'9'.repeat(16)}`),
      400,
      'BAD_REQUEST',
    ],
    ['an unknown live mode', () => createGetRequest('stream/s?offset=-1&live=yes'), 400, 'BAD_REQUEST'],
    [
      'a negative range',
      () => createGetRequest('records?stream=s&range={"after":-5}'),
      400,
      'INVALID_OPTION',
    ],
    ['a null range', () => createGetRequest('records?stream=s&range=null'), 400, 'INVALID_OPTION'],
    ['a long list', () => createGetRequest('list?limit=1001'), 400, 'INVALID_OPTION'],
    ['a bad content type', () => createPutRequest('s', { 'content-type': 'plain' }), 400, 'BAD_REQUEST'],
    [
      'a day that does not exist',
      () => createPutRequest('s', { 'stream-expires-at': '2999-02-30T00:00:00Z' }),
      400,
      'BAD_REQUEST',
    ],
    ['broken JSON', () => createPostRequest('s', JSON_TYPE, '{"a":'), 400, 'BAD_REQUEST'],
    [
      'broken UTF-8',
      () => createPostRequest('s', JSON_TYPE, new Uint8Array([0x22, 0xff, 0x22])),
      400,
      'BAD_REQUEST',
    ],
    ['deep JSON', () => createPostRequest('s', JSON_TYPE, deep), 400, 'NOT_SERIALIZABLE'],
    ['an infinite number', () => createPostRequest('s', JSON_TYPE, '1e999'), 400, 'NOT_SERIALIZABLE'],
    [
      'a large record',
      () => createPostRequest('s', JSON_TYPE, `"${'x'.repeat(2 ** 20)}"`),
      413,
      'RECORD_TOO_LARGE',
    ],
    [
      'a large batch',
      () => createPostRequest('s', JSON_TYPE, JSON.stringify(Array(3).fill('x'.repeat(1e6)))),
      413,
      'BATCH_TOO_LARGE',
    ],
    ['two values as one body', () => createAppendRequest('1,2'), 400, 'BAD_REQUEST'],
    ['one value as two bodies', () => createAppendRequest('[1', '2]'), 400, 'BAD_REQUEST'],
    ['a deep body', () => createAppendRequest(deep), 400, 'NOT_SERIALIZABLE'],
    [
      'too few bodies',
      () => createCommandRequest('append', '[{"type":"append","bodies":2}]\n1'),
      400,
      'BAD_REQUEST',
    ],
    [
      'too many bodies',
      () => createCommandRequest('append', '[{"type":"append","bodies":1}]\n1\n2'),
      400,
      'BAD_REQUEST',
    ],
    [
      'bodies that skip the check',
      () => createCommandRequest('append', '[{"type":"append","bodies":["}"]}]'),
      400,
      'BAD_REQUEST',
    ],
    [
      'a body count that is not an integer',
      () => createCommandRequest('append', '[1.5]\n1\n2'),
      400,
      'BAD_REQUEST',
    ],
    [
      'a count of bodies on another route',
      () => createCommandRequest('describe', '[1]\n1'),
      400,
      'INVALID_OPTION',
    ],
    ['a broken body after a count', () => createCommandRequest('append', '[1,1]\n1\n{'), 400, 'BAD_REQUEST'],
    ['a null command', () => createCommandRequest('append', '[null]'), 400, 'INVALID_OPTION'],
    [
      'too many reads',
      () => createFollowRequest(Array(251).fill({ stream: 's', range: {} })),
      400,
      'BAD_REQUEST',
    ],
    ['a read of no stream', () => createFollowRequest([{ range: {} }]), 400, 'INVALID_OPTION'],
  ])('%s', async (_, request, status, code) => {
    const { store, calls } = createSpiedStore();
    const response = await streamHandler(store, ALLOW_ALL)(request());
    expect([response.status, (await response.json()).error.code]).toEqual([status, code]);
    expect(calls).toEqual([]);
  });

  it.each([
    ['declared', { 'content-length': '9999999999' }, 2],
    ['undeclared', {}, 72],
  ])('an endless body of %s size is not read to its end', async (_, headers, maxChunkCount) => {
    let chunks = 0;
    const body = new ReadableStream({
      pull: (controller) => controller.enqueue(new Uint8Array(++chunks && 65_536)),
    });
    const response = await streamHandler(
      memoryStore(),
      ALLOW_ALL,
    )(createPostRequest('s', 'text/plain', body, headers));
    expect(response.status).toBe(413);
    expect(chunks).toBeLessThanOrEqual(maxChunkCount);
  });

  it('no JSON causes a server error on a command route', async () => {
    const handler = streamHandler(memoryStore(), { ...ALLOW_ALL, onError: expect.unreachable });
    const field = fc.constantFrom(
      'bodies',
      'settings',
      'fork',
      'producer',
      'ifMeta',
      'key',
      'before',
      'consumer',
      '__proto__',
    );
    const route = fc.constantFrom('create', 'append', 'stage', 'truncate', 'pin');
    await fc.assert(
      fc.asyncProperty(route, fc.dictionary(field, fc.jsonValue(), { maxKeys: 3 }), async (type, fields) => {
        expect([200, 400]).toContain(
          (await handler(createCommandRequest(type, JSON.stringify([{ ...fields, type }])))).status,
        );
      }),
      { numRuns: 500 },
    );
  });
});

describe('statuses that stop a public client from retrying', () => {
  it('are 413 for a full stream and 410 for a trimmed range', async () => {
    const store = memoryStore();
    const handler = streamHandler(store, ALLOW_ALL);
    await store.stream('s').create({ maxRecords: 2 });
    expect((await handler(createPostRequest('s', JSON_TYPE, '[1,2]'))).status).toBe(204);
    expect((await handler(createPostRequest('s', JSON_TYPE, '3'))).status).toBe(413);
    await store.stream('s').truncate(1);
    for (const live of ['', '&live=sse', '&live=long-poll']) {
      expect(
        (await handler(createGetRequest(`stream/s?offset=0000000000000000_0000000000000000${live}`))).status,
      ).toBe(410);
    }
  });
});

it("reports a stream's content type when an append has another", async () => {
  const handler = streamHandler(memoryStore(), ALLOW_ALL);
  await handler(createPutRequest('s', { 'content-type': JSON_TYPE }));
  const response = await handler(createPostRequest('s', 'text/plain', '1'));
  expect(response.status).toBe(409);
  expect((await response.json()).error.message).toContain('Content-Type: application/json');
});

describe('stored content', () => {
  const closed = { 'stream-closed': 'true' };
  const specialStrings = fc.string({
    unit: fc.constantFrom(
      '\n',
      '\r',
      ' ',
      ':',
      'data:',
      'event: control',
      '"',
      '\\',
      ',',
      ']',
      'é',
      '\ufeff',
    ),
  });

  it('is split into the elements of a JSON array, however that is formatted', async () => {
    await fc.assert(
      fc.asyncProperty(
        fc.array(fc.oneof(specialStrings, fc.jsonValue())),
        fc.constantFrom('', '\t', '\r\n'),
        async (values, indent) => {
          const store = memoryStore();
          const text = JSON.stringify(values, null, indent);
          await streamHandler(
            store,
            ALLOW_ALL,
          )(createPutRequest('s', { 'content-type': JSON_TYPE, ...closed }, ` ${text}\n`));
          const { records } = await store.stream('s').take({ timeout: 30_000 });
          expect(records.map(({ body }) => body)).toEqual(JSON.parse(text));
        },
      ),
    );
  });

  it('keeps every digit of a number that JavaScript would round', async () => {
    const handler = streamHandler(memoryStore(), ALLOW_ALL);
    await handler(createPutRequest('s', { 'content-type': JSON_TYPE }, '[{"id":12345678901234567891}]'));
    expect(await (await handler(createGetRequest('stream/s'))).text()).toBe('[{"id":12345678901234567891}]');
  });

  it('comes back byte for byte from a text stream, even where it is not UTF-8', async () => {
    await fc.assert(
      fc.asyncProperty(fc.array(fc.uint8Array({ minLength: 1 })), async (parts) => {
        const handler = streamHandler(memoryStore(), ALLOW_ALL);
        await handler(createPutRequest('s', { 'content-type': 'text/plain' }, '\ufeff'));
        for (const part of parts) await handler(createPostRequest('s', 'text/plain', part));
        const bytes = Buffer.from(await (await handler(createGetRequest('stream/s'))).arrayBuffer());
        expect(bytes).toEqual(Buffer.concat([Buffer.from('\ufeff'), ...parts]));
      }),
    );
  });

  it('cannot forge an SSE event', async () => {
    await fc.assert(
      fc.asyncProperty(specialStrings.filter(Boolean), async (text) => {
        const handler = streamHandler(memoryStore(), ALLOW_ALL);
        await handler(createPutRequest('s', { 'content-type': 'text/plain', ...closed }, text));
        const events = parseEvents(
          await (await handler(createGetRequest('stream/s?offset=-1&live=sse'))).text(),
        );
        expect(events.map(({ event }) => event)).toEqual(['data', 'control']);
        expect(events[0].data).toBe(text.replace(/\r\n?/g, '\n'));
      }),
    );
  });

  it('cannot corrupt a read response with a carriage return between tokens', async () => {
    const store = memoryStore();
    const handler = streamHandler(store, ALLOW_ALL);
    await handler(createAppendRequest('[1,\r2]', '3'));
    await store.stream('s').close();
    const [{ data }] = parseEvents(
      await (await handler(createFollowRequest([{ stream: 's', range: {} }]))).text(),
    );
    expect(data.split('\n').slice(1)).toEqual(['[1, 2],', '3']);
  });
});

describe('a request that a browser sends twice', () => {
  it('is stored once, and gets the same response', async () => {
    const store = memoryStore();
    const handler = streamHandler(store, ALLOW_ALL);
    const send = async (key) =>
      (
        await handler(
          createCommandRequest('append', '[{"type":"append","bodies":1}]\n1', 'stream=s', {
            'idempotency-key': key,
          }),
        )
      ).json();
    expect(await send('a')).toEqual(await send('a'));
    await send('b');
    expect((await store.stream('s').describe()).head).toBe(2);
  });

  it('is run again if that is harmless, so that large responses are never cached', async () => {
    const store = memoryStore();
    const handler = streamHandler(store, ALLOW_ALL);
    const heads: number[] = [];
    for (const body of [1, 2]) {
      await store.stream('s').append([body]);
      const request = createCommandRequest('describe', '[{"type":"describe"}]', 'stream=s', {
        'idempotency-key': 'a',
      });
      heads.push((await (await handler(request)).json())[0].result.head);
    }
    expect(heads).toEqual([1, 2]);
  });
});

describe('a response of /v1/records', () => {
  it('counts record metadata toward its size', async () => {
    const store = memoryStore();
    const [kind, id] = ['k'.repeat(1500), 'p'.repeat(1500)];
    for (let sequence = 0; sequence < 5000; sequence++) {
      await store.stream('s').append([0], { kind, producer: { id, attempt: 0, sequence } });
    }
    const response = await streamHandler(
      store,
      ALLOW_ALL,
    )(createGetRequest('records?stream=s&bytes=1000000'));
    // One page of 1,000 such records exceeds the requested size.
    expect((await response.text()).length).toBeLessThan(4e6);
  });
});
