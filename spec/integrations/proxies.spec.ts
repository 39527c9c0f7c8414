import { createTable, memoryStore } from 'rx-tide';
import { lastValueFrom, of } from 'rxjs';
import { expect, it } from 'vitest';
import { connectEngine } from '../worker/support.ts';

const count = { aggregate: { n: { op: 'count' } } } as const;

/** A deep proxy by the rule of Vue's `ref` and `reactive`, which select objects by their tag. */
function toReactive(value) {
  const isProxied = /^\[object (Object|Array|(Weak)?(Map|Set))\]$/.test(
    Object.prototype.toString.call(value),
  );
  return isProxied && Object.isExtensible(value)
    ? new Proxy(value, { get: (target, key, receiver) => toReactive(Reflect.get(target, key, receiver)) })
    : value;
}

it.each([
  ['reactive state', toReactive],
  ['a plain Proxy', (value) => new Proxy(value, {})],
])('joins and queries tables that are held in %s', async (_, wrapInProxy) => {
  using orders = wrapInProxy(createTable(of({ id: 1, customerId: 7 }), { key: 'id' }));
  using customers = wrapInProxy(createTable(of({ id: 7 }), { key: 'id' }));
  const joined = orders.joinTable(customers, { on: 'customerId', as: 'customer', type: 'inner' });
  expect((await lastValueFrom<any>(joined.observeQuery(count))).rows).toEqual([{ n: 1 }]);
});

it('writes through a store, a stream, a producer and an appender that are held in reactive state', async () => {
  const stream = toReactive(toReactive(memoryStore()).stream('numbers'));
  await stream.append([1]);
  await toReactive(stream.producer({ id: 'producer' })).append([2]);
  const appender = toReactive(stream.appender());
  await appender.append(3);
  await appender.flush();
  expect((await stream.take({ timeout: 5000, maxRecords: 3 })).records.map(({ body }) => body)).toEqual([
    1, 2, 3,
  ]);
});

it('sends options that are held in reactive state to a worker', async () => {
  const { engine } = connectEngine();
  const options = toReactive({ key: ['id'], retention: { maxRows: 2 }, read: { delimiter: ';' } });
  using table = engine.createTable(new Blob(['id;x\n1;1\n2;2\n3;3\n']), options);
  expect((await lastValueFrom<any>(table.observeQuery(count))).rows).toEqual([{ n: 2 }]);
});
