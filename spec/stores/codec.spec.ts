import { memoryStore, processRemote, type Codec } from 'rx-tide';
import { checkStoreContract } from 'rx-tide/testing';
import { describe, expect, it } from 'vitest';
import { describeEachStoreAndRemote, openRemote, READ_AVAILABLE, readBodies } from './each-store.ts';

/** AES-GCM with a random nonce: asynchronous and randomized. */
async function createAesCodec(): Promise<Codec> {
  const key = await crypto.subtle.generateKey({ name: 'AES-GCM', length: 256 }, false, [
    'encrypt',
    'decrypt',
  ]);
  return {
    async encode(body) {
      const iv = crypto.getRandomValues(new Uint8Array(12));
      return Buffer.concat([
        iv,
        new Uint8Array(await crypto.subtle.encrypt({ name: 'AES-GCM', iv }, key, body)),
      ]);
    },
    decode: async (bytes) =>
      new Uint8Array(
        await crypto.subtle.decrypt({ name: 'AES-GCM', iv: bytes.subarray(0, 12) }, key, bytes.subarray(12)),
      ),
  };
}

const codec = await createAesCodec();
const asProducer = { producer: { id: 'p', attempt: 0, sequence: 0 } };

describeEachStoreAndRemote((open) => {
  it('stores a resend once although the codec is randomized, and rejects different content', async () => {
    const stream = (await open({ codec })).stream('s');
    const first = await stream.append([{ a: 1, b: 2 }], asProducer);
    expect(await stream.append([{ b: 2, a: 1 }], asProducer)).toEqual(first);
    await expect(stream.append([{ a: 1, b: 3 }], asProducer)).rejects.toMatchObject({
      code: 'SEQUENCE_CONFLICT',
    });
    expect(await readBodies(stream)).toEqual([{ a: 1, b: 2 }]);
  });
});

describe('with a codec', () => {
  // These contract tests assert stored sizes, which a codec changes.
  const test = (title, run) =>
    /^(accepts at most 1 MiB|rejects an append above the quota|truncates within a batch|applies retention up to)/.test(
      title,
    ) || it(title, run);
  checkStoreContract(() => memoryStore({ codec }), { test });
});

it('stores neither the plaintext nor a hash of it', async () => {
  const server = memoryStore();
  await (await openRemote(server, { codec })).stream('s').append(['secret'], asProducer);
  const [{ $codec1 }]: any[] = await readBodies(server.stream('s'));
  expect(Buffer.from($codec1, 'base64').includes('secret')).toBe(false);
  const { snapshot } = await server.driver.run('s', { type: 'describe', snapshot: true });
  expect(snapshot!.producers).toEqual([expect.not.objectContaining({ digest: expect.anything() })]);
});

it('reads records from before the codec was set, and names the offset that it cannot decode', async () => {
  const server = memoryStore();
  await server.stream('s').append(['plain']);
  const stream = (await openRemote(server, { codec })).stream('s');
  await stream.append(['encrypted']);
  expect(await readBodies(stream)).toEqual(['plain', 'encrypted']);
  const withWrongKey = (await openRemote(server, { codec: await createAesCodec() })).stream('s');
  await expect(withWrongKey.take(READ_AVAILABLE)).rejects.toMatchObject({
    code: 'CODEC_FAILED',
    message: expect.stringContaining('offset 1'),
  });
});

it('keeps the order of calls when encoding takes different times, and stores nothing of a failed one', async () => {
  const namespaces = new Set();
  async function encode(body, { namespace }) {
    namespaces.add(namespace);
    const delay = JSON.parse(new TextDecoder().decode(body));
    if (delay < 0) throw new Error('no key');
    await new Promise((resolve) => setTimeout(resolve, delay));
    return body;
  }
  const stream = memoryStore({ codec: { encode, decode: (body) => body } })
    .namespace('n')
    .stream('s');
  const outcomes = await Promise.allSettled([
    stream.append([30]),
    stream.append([1, -1]),
    stream.append([0]),
    stream.close(),
  ]);
  expect(outcomes[1]).toMatchObject({ reason: { code: 'CODEC_FAILED' } });
  expect([await readBodies(stream), namespaces]).toEqual([[30, 0], new Set(['n'])]);
});

it('emits the records that are still being decoded before it fails with STREAM_ABORTED', async () => {
  const decode = (body) => new Promise<Uint8Array>((resolve) => setTimeout(resolve, 20, body));
  const stream = memoryStore({ codec: { encode: (body) => body, decode } }).stream('s');
  const bodies = Array.from({ length: 2500 }, (_, index) => index);
  await stream.append(bodies);
  await stream.close({ error: 'failed' });
  const received: unknown[] = [];
  await expect(stream.values().forEach(({ values }) => received.push(...values))).rejects.toMatchObject({
    code: 'STREAM_ABORTED',
  });
  expect(received).toEqual(bodies);
});

it("keeps an appender's encoded batches within the server's limit", async () => {
  const server = memoryStore({ limits: { maxBatchBytes: 20_000 } });
  const appender = (await openRemote(server, { codec, limits: { maxBatchBytes: 20_000 } }))
    .stream('s')
    .appender();
  for (let index = 0; index < 1000; index++) appender.append(index);
  await appender.flush();
  expect((await server.stream('s').describe()).head).toBe(1000);
});

it('rejects processRemote, because the server cannot decode the bodies', async () => {
  const stream = (await openRemote(memoryStore(), { codec })).stream('s');
  expect(() => processRemote(stream, { aggregate: { n: { op: 'count' } } })).toThrow('codec');
});
