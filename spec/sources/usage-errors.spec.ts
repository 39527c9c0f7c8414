import { Readable } from 'node:stream';
import { gzipSync } from 'node:zlib';
import { csv } from 'rx-tide';
import { readRows } from 'rx-tide/node';
import { expect, it } from 'vitest';
import { getReadError, readAll, collectRows } from '../support/reading.ts';

it.each([
  [
    () => readRows('a.json', { dateOrder: 'dmy' }),
    /dateOrder is an option for CSV, and a.json is read as JSON/,
  ],
  [() => readRows('a.csv', { rowsAt: 'data' }), /rowsAt is an option for JSON/],
  [() => readRows('http://localhost/a.csv'), /a URL, not the path/],
  [() => readRows('https://localhost/rows?page=1'), /a URL, not the path/],
  [() => csv(Readable.from([]) as any), /readRows/],
])('names the usage error in %s', (call, message) => expect(call).toThrow(message));

it.each(['csv', 'ndjson', 'json'] as const)(
  'distinguishes gzip from %s in another encoding',
  async (format) => {
    const { message } = await getReadError(readRows(Readable.from([gzipSync('[1]\n')]), { format }));
    expect(message).toMatch(/is gzip.*Decompress/);
  },
);

it('has no rows in an empty file, for any requested columns', async () =>
  expect(await getReadError(csv('\n'), { columns: ['amount'] })).toBeUndefined());

it.each([
  ['Sales report\namount\n1\n2\n', 2],
  ['ACME\nSales report\namount\n1\n2\n', 3],
])('does not take the title of one column for its name in %j', async (text, header) => {
  expect((await getReadError(csv(text))).message).toContain(
    `Set header: ${header} if it is a title, or else header: 1`,
  );
  expect(await collectRows(csv(text, { header }))).toEqual([{ amount: 1 }, { amount: 2 }]);
  expect(await collectRows(csv(text, { header: 1 }))).toHaveLength(header + 1);
});

it.each(['grade\nK\n1\n2\n', 'Full name\nAnn\nBob\nCy\n', 'Room no\nA\n1\nB\n', 'Test score\nNA\n1\n2\n'])(
  'reads the one column of %j',
  async (text) => expect(await collectRows(csv(text))).toHaveLength(3),
);

it('reads dates without separators where types specifies it', async () => {
  const text = 'd\n20240301\n202403011030\n20240301103059\n20240301T103000+0100\n20241301\n';
  expect((await readAll(csv(text, { types: { d: 'date' } }))).rows.map(({ d }) => d)).toEqual([
    '2024-03-01',
    '2024-03-01T10:30:00',
    '2024-03-01T10:30:59',
    '2024-03-01T09:30:00Z',
    '20241301',
  ]);
  expect(await collectRows(csv('d\n20240301\n'))).toEqual([{ d: 20240301 }]);
});
