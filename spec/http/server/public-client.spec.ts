import { DurableStream, IdempotentProducer, stream as openRead } from '@durable-streams/client';
import { lastValueFrom } from 'rxjs';
import { collectRecords, remoteStore } from 'rx-tide';
import { describe, expect, it, vi } from 'vitest';
import { createTempDirectory } from '../../support/directories.ts';
import { startServer } from '../../support/server.ts';

const range = (count: number) => Array.from({ length: count }, (_, index) => index);

describe('@durable-streams/client', () => {
  it.each(['sse', 'long-poll'] as const)('tails by %s what both clients write', async (live) => {
    const server = await startServer(['--dir', createTempDirectory()]);
    const url = `${server.url}/v1/stream/chat/1`;
    const protocolStream = await DurableStream.create({ url, contentType: 'application/json' });
    const tideStream = remoteStore(server.url).stream('chat/1');
    await protocolStream.append(JSON.stringify({ n: 0 }));

    const received: unknown[] = [];
    const response = await openRead({ url, live });
    response.subscribeJson(({ items }) => void received.push(...items));
    await tideStream.append([{ n: 1 }]);
    await vi.waitFor(() => expect(received).toHaveLength(2), { timeout: 30_000 });
    await protocolStream.append(JSON.stringify({ n: 2 }));
    await protocolStream.close();
    await response.closed;

    const written = range(3).map((n) => ({ n }));
    await vi.waitFor(() => expect(received).toEqual(written), { timeout: 30_000 });
    expect(await lastValueFrom(tideStream.values().pipe(collectRecords()))).toMatchObject({
      value: written,
      stop: 'Done',
    });
  });

  it('writes in order with its pipelined producer, whose epoch is our attempt', async () => {
    const server = await startServer(['--dir', createTempDirectory()]);
    const protocolStream = await DurableStream.create({
      url: `${server.url}/v1/stream/s`,
      contentType: 'application/json',
    });
    const producer = new IdempotentProducer(protocolStream, 'p', { epoch: 3, maxBatchBytes: 50 });
    for (const n of range(500)) producer.append(JSON.stringify(n));
    await producer.close();
    const { records } = await remoteStore(server.url).stream('s').take({ timeout: 30_000 });
    expect(records.map(({ body }) => body)).toEqual(range(500));
    expect(records[499]).toMatchObject({ producerId: 'p', attempt: 3 });
  });
});
