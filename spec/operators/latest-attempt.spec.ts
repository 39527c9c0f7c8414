import { fromRows, latestAttempt, memoryStore, scanRecords, takeRecords } from 'rx-tide';
import { map } from 'rxjs';
import { expect, it } from 'vitest';
import { runPageMarbles, recordEmissions } from '../support/reads.ts';

const token = (body, attempt, producerId = 'llm') => ({ body, attempt, producerId });
const text = (bounds = {}) =>
  scanRecords((accumulated, { body }: ReturnType<typeof token>) => accumulated + body, '', bounds);
const specs = {
  a: [token('Hel', 1)],
  b: [token('He', 2)],
  c: [token('llo', 2)],
  o: [token('?', 7, 'other')],
};

it('replaces an aborted attempt with the retry', () =>
  runPageMarbles(({ pages, expectObservable }) => {
    const read = pages('-a-b-c-|', specs).pipe(
      latestAttempt(text()),
      map(({ value }) => value),
    );
    expectObservable(read).toBe('-x-y-z-(z|)', { x: 'Hel', y: 'He', z: 'Hello' });
  }));

it.each([1, 2, 3])('returns the same result in pages of %i', (pageSize) => {
  const { values } = recordEmissions(
    fromRows([...specs.a, ...specs.b, ...specs.c], { pageSize }).pipe(latestAttempt(text())),
  );
  expect(values.at(-1)).toEqual({ value: 'Hello', count: 2, lastOffset: 2, stop: 'Done', done: true });
});

it('restarts inner bounds with each attempt, and not outer ones', () =>
  runPageMarbles(({ pages, expectStop }) => {
    expectStop(pages('-a-b', specs).pipe(latestAttempt(text({ timeout: 5 })))).toBe('8ms |', 'Timeout');
    expectStop(pages('-a-b', specs).pipe(takeRecords({ timeout: 5 }), latestAttempt(text()))).toBe('5ms |', {
      stop: 'Timeout',
      value: 'He',
    });
  }));

it('takes an inner stop as final', () =>
  runPageMarbles(({ pages, expectStop, expectSubscriptions }) => {
    const source = pages('-a-b', specs);
    expectStop(source.pipe(latestAttempt(text({ maxRecords: 1 })))).toBe('-|', {
      stop: 'MaxRecords',
      value: 'Hel',
    });
    expectSubscriptions(source.subscriptions).toBe('^!');
  }));

it('fails at a second producer, unless producerId is set', () =>
  runPageMarbles(({ pages, expectStop, expectObservable }) => {
    const source = pages('-b-o-c|', specs);
    expectStop(source.pipe(latestAttempt(text(), { producerId: 'llm' }))).toBe('------|', {
      value: 'Hello',
      lastOffset: 2,
    });
    expectObservable(
      source.pipe(
        latestAttempt(text()),
        map(() => 'x'),
      ),
    ).toBe('-x-#', undefined, expect.objectContaining({ code: 'MANY_PRODUCERS' }));
  }));

it('follows a real producer through a retry', async () => {
  const stream = memoryStore().stream<string>('chat');
  const { values } = recordEmissions(
    stream.read().pipe(latestAttempt(scanRecords((accumulated, { body }) => accumulated + body, ''))),
  );
  await stream.producer({ id: 'llm', attempt: 1 }).append(['Hel']);
  await stream.producer({ id: 'llm', attempt: 2 }).append(['Hel', 'lo']);
  await stream.close();
  expect(values.at(-1)).toMatchObject({ value: 'Hello', stop: 'Done' });
});
