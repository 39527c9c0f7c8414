import { memoryStore } from 'rx-tide';
import { expect, it } from 'vitest';
import { describeEachStoreAndRemote, readBodies } from './each-store.ts';

const OPTIONS = { timeout: 30_000, idle: 0 };
const TOKENS = [
  { type: 'text', text: 'Hel' },
  { type: 'tool' },
  { type: 'text', text: 'lo' },
  { type: 'end' },
  { type: 'text', text: '!' },
];

async function createTokenStream(store = memoryStore()) {
  const stream = store.stream<{ type: string; text?: string }>('tokens');
  await stream.append(TOKENS);
  return stream;
}

describeEachStoreAndRemote((open) => {
  it('runs steps of closures and expressions, and resumes from the cursor', async () => {
    const texts = (await createTokenStream(await open()))
      .pipeline()
      .until('type == "end"')
      .filter(({ body }) => body.type === 'text')
      .map(({ body }) => body.text);
    const first = await texts.collect(OPTIONS);
    expect(first).toMatchObject({ value: ['Hel', 'lo'], stop: 'Match', lastOffset: 3 });
    expect(await texts.records({ ...OPTIONS, after: first.cursor })).toMatchObject({
      records: ['!'],
      stop: 'Idle',
    });
  });

  it('flushes the appenders that its functions use', async () => {
    const store = await open();
    const types = store.stream('types').appender();
    await (
      await createTokenStream(store)
    )
      .pipeline()
      .map(({ body }) => types.append(body.type))
      .count(OPTIONS);
    expect(await readBodies(store.stream('types'))).toEqual(TOKENS.map(({ type }) => type));
  });
});

it('supports limit, reduce, count, and an expression after a map or as until', async () => {
  const pipeline = (await createTokenStream()).pipeline();
  const lengths = pipeline.map(({ body }) => body.text?.length ?? 0);
  expect(
    await lengths
      .filter('body > 0')
      .limit(2)
      .reduce((sum, length) => sum + length, 0, OPTIONS),
  ).toMatchObject({ value: 5, stop: 'MaxRecords' });
  expect(await pipeline.count({ ...OPTIONS, until: 'type == "tool"' })).toMatchObject({
    value: 2,
    stop: 'Match',
  });
  expect(await pipeline.count({ ...OPTIONS, until: (count) => count === 4 })).toMatchObject({
    value: 4,
    stop: 'Match',
  });
});

it('applies the default bounds of take to records, and none to a fold', async () => {
  const stream = memoryStore().stream('s');
  await stream.append(Array(1500).fill(0));
  expect(await stream.pipeline().records(OPTIONS)).toMatchObject({ count: 1000, stop: 'MaxRecords' });
  expect(await stream.pipeline().count(OPTIONS)).toMatchObject({ value: 1500, stop: 'Idle' });
});

it('rejects a missing timeout, an invalid step and an invalid expression', async () => {
  const pipeline = (await createTokenStream()).pipeline();
  await expect(pipeline.count({} as any)).rejects.toThrow('count: timeout');
  expect(() => pipeline.map('text' as any)).toThrow('map: mapper');
  await expect(pipeline.filter('type ==').count(OPTIONS)).rejects.toMatchObject({
    code: 'INVALID_REQUEST',
  });
});
