import { setTimeout as sleep } from 'node:timers/promises';
import { toArray } from 'ix/asynciterable/toarray';
import { fromRows, requestHash, streamResult, synth } from 'rx-tide';
import { NEVER } from 'rxjs';
import { expect, it } from 'vitest';

const request = { aggregate: { sum: { op: 'sum', field: 'x' } } } as const;

it('returns a header before any work, up to four buffered chunks, and the outcome', async () => {
  let read = 0;
  const rows = Array.from({ length: 20 }, () => ({
    get x() {
      return ++read && 1;
    },
  }));
  const { header, chunks, done } = streamResult(fromRows(rows, { pageSize: 1 }), request, { every: 0 });
  expect([header, read]).toEqual([
    { requestHash: requestHash(request), estimatedTotal: 20, startedAt: expect.any(Number) },
    0,
  ]);
  await sleep(50);
  expect(read).toBeLessThan(8);
  expect((await toArray(chunks)).map((chunk) => chunk.rows[0].sum)).toEqual(
    rows.map((_, index) => index + 1),
  );
  expect(await done).toEqual({ status: 'completed', totalRows: 20, completedAt: expect.any(Number) });
});

it('ends its chunks without an error when the signal aborts', async () => {
  const controller = new AbortController();
  const { header, chunks, done } = streamResult(NEVER, request, { signal: controller.signal });
  const all = toArray(chunks);
  const reason = new Error('The user left.');
  controller.abort(reason);
  expect([header.estimatedTotal, await all]).toEqual([-1, []]);
  expect(await done).toMatchObject({ status: 'cancelled', error: reason });
});

it('has the hash of a synth spec in its header', async () => {
  const spec = { rows: 3, fields: { x: { distribution: 'normal' } } } as const;
  const { header, chunks } = streamResult(synth(spec), request);
  expect(header).toMatchObject({ requestHash: requestHash(request), specHash: requestHash(spec, 'synth') });
  expect(await toArray(chunks)).not.toEqual([]);
});

it('is cancelled by leaving the loop', async () => {
  const { chunks, done } = streamResult(
    fromRows(
      Array.from({ length: 99 }, () => ({ x: 1 })),
      { pageSize: 1 },
    ),
    request,
    { every: 0 },
  );
  for await (const _first of chunks) break;
  expect((await done).status).toBe('cancelled');
});

it('throws an error from the loop, and reports it in done', async () => {
  const { chunks, done } = streamResult(fromRows([{ x: 'oops' }]), request);
  await expect(toArray(chunks)).rejects.toMatchObject({ code: 'INVALID_VALUE' });
  expect(await done).toMatchObject({ status: 'errored', error: { code: 'INVALID_VALUE' } });
});
