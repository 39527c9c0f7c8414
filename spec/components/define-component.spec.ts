import {
  defineComponent,
  fromRows,
  manifest,
  mapRecords,
  memoryCache,
  predict,
  processBuffered,
  csv,
} from 'rx-tide';
import { checkComponentLaws } from 'rx-tide/testing';
import { describe, expect, it } from 'vitest';
import { collectChunks, listOperatorSpecs, getResultRows } from '../support/requests.ts';

const squares = {
  name: 'squares',
  version: 1,
  mergeability: 'mergeable',
  init: () => 0,
  add: (sum, x) => sum + x * x,
  merge: (left, right) => left + right,
  result: (sum) => sum,
} as const;
const retractableSquares = { ...squares, name: 'retractable', retract: (sum, x) => sum - x * x } as const;
const tags = defineComponent({
  name: 'tags',
  version: 1,
  mergeability: 'partial',
  input: 'key',
  init: () => new Set<unknown>(),
  mutate: (set, key) => set.add(key),
  merge: (left, right) => new Set([...left, ...right]),
  result: (set, options: { maxCount: number } | undefined) => [...set].slice(0, options?.maxCount),
  save: (set) => [...set],
  load: (list: unknown[]) => new Set(list),
});
const rows = [{ k: 'a', x: 3 }, { k: 'b', x: 1 }, { k: 'a', x: 4 }, { k: 'a' }];

it('runs as a function of the state, or as a mutation with options', async () => {
  const aggregate = {
    sum: { op: 'squares', field: 'x' },
    seen: { op: 'tags', field: 'x', options: { maxCount: 1 } },
  };
  expect(
    await getResultRows(
      rows,
      { groupBy: ['k'], aggregate },
      { components: [defineComponent(squares), tags] },
    ),
  ).toEqual([
    { k: 'a', sum: 25, seen: [3] },
    { k: 'b', sum: 1, seen: [1] },
  ]);
});

it('emits nothing early for class none', async () => {
  const components = [defineComponent({ ...squares, mergeability: 'none' })];
  const chunks = await collectChunks(
    fromRows(rows, { pageSize: 2 }),
    { aggregate: { sum: { op: 'squares', field: 'x' } } },
    { components },
  );
  expect(chunks.map((chunk) => chunk.rows)).toEqual([[{}], [{ sum: 26 }]]);
});

it('puts its version in cache keys and states', async () => {
  const request = { aggregate: { sum: { op: 'squares', field: 'x' } } } as const;
  const [first, second] = [
    defineComponent(squares),
    defineComponent({ ...squares, version: 2, result: (sum) => -sum }),
  ];
  const cache = memoryCache();
  const { state } = await processBuffered(csv('x\n3\n'), request, {
    components: [first],
    cache,
    state: true,
  });
  expect(
    (await processBuffered(csv('x\n3\n'), request, { components: [second], cache, state: true })).rows,
  ).toEqual([{ sum: -9 }]);
  await expect(
    processBuffered(csv('x\n3\n'), request, { components: [second], resume: state }),
  ).rejects.toMatchObject({ code: 'INVALID_STATE' });
});

it.each([
  [{ add: () => JSON.parse('{') }, 'FUNCTION_THREW'],
  [{ add: () => Promise.resolve(0) }, 'ASYNC_FUNCTION'],
  [{ add: undefined, mutate: () => {} }, 'INVALID_OPTION'],
  [{ name: 'sum' }, 'INVALID_OPTION'],
  [{ add: () => new Map() }, 'NOT_SERIALIZABLE'],
])('fails with a typed error for an invalid definition: %#', async (overrides: any, code) => {
  const component = defineComponent({ ...squares, ...overrides, merge: (left) => left });
  await expect(
    getResultRows(
      rows,
      { aggregate: { sum: { op: component.name, field: 'x' } } },
      { components: [component], state: true },
    ),
  ).rejects.toMatchObject({ code });
});

it('reports the retraction strategy in predict and the manifest', () => {
  const components = [defineComponent(squares), defineComponent(retractableSquares)];
  const aggregate = { a: { op: 'squares', field: 'x' }, b: { op: 'retractable', field: 'x' } };
  expect(predict({ aggregate }, undefined, { components })).toMatchObject({
    slots: [{ retraction: 'recompute' }, { retraction: 'inverse' }],
  });
  expect(manifest().componentsSchemas.aggregators).toMatchObject({
    sum: { retraction: 'inverse' },
    min: { retraction: 'multiset' },
    median: { retraction: 'multiset' },
    distinctCount: { retraction: 'multiset' },
    approxDistinct: { retraction: 'recompute' },
  });
});

describe('a component with derive', () => {
  const definition = {
    ...squares,
    name: 'unit',
    derive: (x, sum, scale: any) => ((scale ?? 1) * x) / Math.sqrt(sum),
  };
  const components = [defineComponent(definition)];
  const request = { where: 'k == "a"', attributes: { u: { op: 'unit', field: 'x', options: 10 } } } as const;

  it('is an attribute that reads the filtered rows twice', async () => {
    expect((await getResultRows(rows, request, { components })).map(({ u }) => u)).toEqual([6, 8, null]);
    expect(predict(request, undefined, { components })).toMatchObject({ passes: 2, streamable: false });
  });

  it('resumes from a state of either pass, but not with another version', async () => {
    const aggregating = { ...request, aggregate: { sum: { op: 'sum', field: 'u' } } } as const;
    const chunks = await collectChunks(fromRows(rows, { pageSize: 1 }), aggregating, {
      components,
      state: true,
    });
    expect(new Set(chunks.map(({ state }) => state.pass))).toEqual(new Set([0, 1]));
    for (const { state } of chunks)
      expect(await getResultRows(rows, aggregating, { components, resume: state })).toEqual([{ sum: 14 }]);
    const options = { components: [defineComponent({ ...definition, version: 2 })], resume: chunks[0].state };
    await expect(getResultRows(rows, aggregating, options)).rejects.toMatchObject({ code: 'INVALID_STATE' });
  });

  it('fails if the source changes between the passes', async () => {
    let readCount = 0;
    const source = fromRows([1]).pipe(mapRecords(() => ({ k: 'a', x: ++readCount })));
    await expect(processBuffered(source, request, { components })).rejects.toMatchObject({
      code: 'SOURCE_CHANGED',
    });
  });

  it.each([
    [() => 'word', 'FUNCTION_THREW'],
    [() => Promise.resolve(1), 'ASYNC_FUNCTION'],
    [undefined, 'INVALID_REQUEST'],
  ])('fails with a typed error for an invalid or absent derive: %#', async (derive: any, code) => {
    const options = { components: [defineComponent({ ...definition, derive })] };
    await expect(getResultRows(rows, request, options)).rejects.toMatchObject({ code });
  });
});

describe('checkComponentLaws', () => {
  it.each(listOperatorSpecs('aggregators'))('passes $op', { tags: 'slow' }, (spec) =>
    expect(checkComponentLaws(spec, { runs: 30 })).resolves.toBeUndefined(),
  );
  it.each([defineComponent(squares), defineComponent(retractableSquares), tags])(
    'passes $name',
    { tags: 'slow' },
    (component) => expect(checkComponentLaws(component)).resolves.toBeUndefined(),
  );

  let callCount = 0;
  it.each([
    ['merging parts equals one run', { merge: (left, right) => Math.max(left, right) }],
    ['merging parts equals one run', { init: () => 1 }],
    ['a run resumes from its state as JSON', { save: (sum) => Math.round(sum), load: (sum) => sum }],
    ['retracting rows equals a run without them', { retract: (sum, x) => sum - x }],
    ['page size changes nothing', { add: (sum) => sum + callCount++ }],
  ])('detects a violation of "%s"', (law, overrides: any) => {
    return expect(checkComponentLaws(defineComponent({ ...squares, ...overrides }))).rejects.toMatchObject({
      code: 'BROKEN_LAW',
      details: { law },
    });
  });
});
