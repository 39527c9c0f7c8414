import { createParser } from 'eventsource-parser';
import { memoryStore } from 'rx-tide';
import { streamHandler } from 'rx-tide/server';
import { describe, expect, it } from 'vitest';
import { BASE_URL, createPostRequest, createPutRequest } from './requests.ts';

const JSON_TYPE = 'application/json';
const CLOSED = { 'stream-closed': 'true' };
const toToken = (offset: number) => `${'0'.repeat(16)}_${String(offset).padStart(16, '0')}`;

async function createFixture(contentType: string) {
  const store = memoryStore();
  const handler = streamHandler(store, { authorize: () => true, connectionLifetime: 100 });
  await handler(createPutRequest('s', { 'content-type': contentType }));
  const append = (body: BodyInit, headers = {}) =>
    handler(createPostRequest('s', contentType, body, headers));
  return { store, handler, append };
}

it.each([1, 2, 3])('sends a character whole when SSE reconnects after %i of its bytes', async (byteCount) => {
  const { handler, append } = await createFixture('text/plain');
  let text = '';
  let offset = '-1';
  const parser = createParser({
    onEvent: ({ event, data }) =>
      event === 'data' ? (text += data) : (offset = JSON.parse(data).streamNextOffset),
  });
  const connect = async () =>
    parser.feed(
      await (await handler(new Request(`${BASE_URL}/v1/stream/s?live=sse&offset=${offset}`))).text(),
    );
  const bytes = Buffer.from('é😀!');
  for (const byte of bytes.subarray(0, 2 + byteCount)) await append(Uint8Array.of(byte));
  await connect();
  await append(bytes.subarray(2 + byteCount), CLOSED);
  await connect();
  expect(text).toBe('é😀!');
});

it('accepts only the producer tuple that closed the stream as a duplicate', async () => {
  const { append } = await createFixture(JSON_TYPE);
  const send = async (id: string, epoch: number, sequence: number, headers = {}) => {
    const response = await append('1', {
      'producer-id': id,
      'producer-epoch': epoch,
      'producer-seq': sequence,
      ...headers,
    });
    return [response.status, response.headers.get('stream-closed')];
  };
  await send('other', 0, 0);
  await send('p', 1, 0);
  expect(await send('p', 1, 1, CLOSED)).toEqual([200, 'true']);
  expect(await send('p', 1, 1, CLOSED)).toEqual([204, 'true']);
  for (const tuple of [
    ['p', 1, 0],
    ['p', 0, 0],
    ['other', 0, 0],
  ] as const)
    expect(await send(...tuple)).toEqual([409, 'true']);
});

describe('the sub-offset of a JSON fork', () => {
  it.each([
    [[3, 2], 0, 3, 201],
    [[3, 2], 0, 4, 400],
    [[3, 2], 3, 2, 201],
    [[3, 2], 3, 3, 400],
    [[3, 2], 5, 1, 400],
    [[2500], 0, 2500, 201],
    [[2500], 0, 2501, 400],
  ])('after appends of %j messages, at offset %i, of %i is %i', async (sizes, offset, subOffset, status) => {
    const { handler, append } = await createFixture(JSON_TYPE);
    for (const size of sizes) await append(JSON.stringify(Array(size).fill(0)));
    const headers = {
      'stream-forked-from': '/v1/stream/s',
      'stream-fork-offset': toToken(offset),
      'stream-fork-sub-offset': subOffset,
    };
    expect((await handler(createPutRequest('fork', headers))).status).toBe(status);
  });
});

it("gives a protocol client an aborted stream's records, and then 409 instead of Stream-Closed", async () => {
  const { store, handler, append } = await createFixture(JSON_TYPE);
  await append('[1,2]');
  await store.stream('s').close({ error: 'model failed' });
  const records = await handler(new Request(`${BASE_URL}/v1/stream/s?offset=-1`));
  expect([await records.json(), records.headers.get('stream-closed')]).toEqual([[1, 2], null]);
  for (const live of ['', '&live=sse', '&live=long-poll']) {
    const response = await handler(new Request(`${BASE_URL}/v1/stream/s?offset=${toToken(2)}${live}`));
    expect([response.status, (await response.json()).error.details.reason]).toEqual([409, 'model failed']);
  }
});

it('reads an integer that was posted over HTTP with all its digits', async () => {
  const { store, append } = await createFixture(JSON_TYPE);
  await append('{"id":9007199254740993}');
  expect((await store.stream('s').take({ timeout: 5000, idle: 0 })).records[0].body).toEqual({
    id: '9007199254740993',
  });
});
