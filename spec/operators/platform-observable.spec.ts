import { expect, it } from 'vitest';
import { usePage } from '../support/page.ts';

const openPage = usePage({
  'page.js': `
    import { concatPages, fromBatches, fromRows, iterate, processBuffered } from 'rx-tide';
    const SUM = { aggregate: { sum: { op: 'sum', field: 'x' } } };
    const getSum = async (source) => (await processBuffered(source, SUM)).rows[0].sum;
    const rows = [{ x: 1 }, { x: 2 }];

    globalThis.getSums = () =>
      Promise.all([
        getSum(Observable.from(rows)),
        getSum(fromBatches(Observable.from([rows, rows]))),
        getSum(concatPages(fromRows(rows), Observable.from(rows), Observable.from(rows))),
        getSum(new Observable((subscriber) => subscriber.error(new Error('broken')))).catch((error) => error.message),
      ]);
    globalThis.isAbortedAfterBreak = async () => {
      let signal;
      const source = new Observable((subscriber) => {
        ({ signal } = subscriber);
        subscriber.next(1);
      });
      for await (const _ of iterate(source)) break;
      return signal.aborted;
    };`,
});

it("accepts the platform's Observable, with its error and its cancellation", async () => {
  const page = await openPage();
  expect(await page.evaluate('getSums()')).toEqual([3, 6, 9, 'broken']);
  expect(await page.evaluate('isAbortedAfterBreak()')).toBe(true);
});
