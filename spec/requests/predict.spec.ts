// Checks `predict` and `manifest` against a run of each operator.
import { fromRows, manifest, predict } from 'rx-tide';
import { describe, expect, it } from 'vitest';
import { collectChunks, listOperatorSpecs, getResultRows } from '../support/requests.ts';

const rows = Array.from({ length: 12 }, (_, at) => ({
  x: (at * 5) % 7,
  y: at % 4,
  day: `2024-0${1 + (at % 3)}-01`,
}));
const n = { op: 'count' };
const schemas = manifest().componentsSchemas;

async function observe(request) {
  let passes = 0;
  const counted = { [Symbol.iterator]: () => (passes++, rows.values()) };
  const chunks = await collectChunks(fromRows(counted, { pageSize: 4 }), request);
  const prediction: any = predict(request, Object.keys(rows[0]));
  const [early, last] = [chunks[0], chunks.at(-1)];
  expect([prediction.passes, prediction.kind]).toEqual([passes, last.kind]);
  expect(prediction.reasons.length === 0).toBe(prediction.streamable);
  if (prediction.columns) expect(Object.keys(last.rows[0])).toEqual(prediction.columns);
  // Streamable means that the first chunk is the whole result over the first page.
  const firstPage = await getResultRows(rows.slice(0, 4), request);
  return {
    prediction,
    early,
    last,
    passes,
    showsAll: JSON.stringify(early.rows) === JSON.stringify(firstPage),
  };
}

it.each(listOperatorSpecs('aggregators'))('matches a run for the aggregator $op', async (spec) => {
  const { prediction, early, last, showsAll } = await observe({ aggregate: { statistic: spec } });
  const { mergeability, keys, approximate, retraction } = schemas.aggregators[spec.op];
  expect(prediction.slots).toEqual([
    {
      stage: 'aggregate',
      name: 'statistic',
      op: spec.op,
      mergeability,
      approximate,
      retraction,
      bufferedComponents: early.components.aggregate.statistic.operator === null,
    },
  ]);
  expect([showsAll, prediction.streamable, 'statistic' in early.rows[0]]).toEqual(
    Array(3).fill(mergeability !== 'none'),
  );
  expect(last.components.aggregate.statistic.mergeability).toBe(mergeability);
  expect(Object.keys(last.components.aggregate.statistic.operator)).toEqual(keys);

  const stateSize = async (count) => {
    const many = Array.from({ length: count }, (_, index) => ({ x: 1 + index / count, y: index }));
    return JSON.stringify(
      (
        await collectChunks(
          fromRows(many),
          { aggregate: { statistic: spec } },
          { state: true, every: Infinity },
        )
      )[0].state,
    ).length;
  };
  expect((await stateSize(8000)) < 2 * (await stateSize(1000))).toBe(mergeability === 'mergeable');
});

it.each(listOperatorSpecs('groupers'))('matches a run for the grouper $op', async (spec) => {
  const { prediction, early, last, showsAll } = await observe({ groupBy: [spec], aggregate: { n } });
  const { mergeability, keys } = schemas.groupers[spec.op];
  expect(prediction.slots[0]).toMatchObject({
    mergeability,
    bufferedComponents: early.components.groups[0].operator === null,
  });
  expect([showsAll, prediction.streamable, early.rows.length > 0]).toEqual(
    Array(3).fill(mergeability !== 'none'),
  );
  expect(early.components.groups[0]).toMatchObject({
    field: spec.field,
    label: spec.field,
    totalN: 4,
    nNull: 0,
  });
  expect(Object.keys(last.components.groups[0].operator)).toEqual(keys);
});

it.each(listOperatorSpecs('attributes'))('matches a run for the attribute $op', async (spec) => {
  const { prediction, passes, showsAll } = await observe({ attributes: { derived: spec } });
  expect([passes, showsAll]).toEqual([schemas.attributes[spec.op].passes, prediction.streamable]);
});

it.each(listOperatorSpecs('overlays'))('matches a run for the overlay $op', async (spec) => {
  const { prediction, early, last, showsAll } = await observe({ overlays: { extra: spec } });
  expect([showsAll, prediction.streamable]).toEqual(Array(2).fill(schemas.overlays[spec.op].streamable));
  expect([early.overlays, last.overlays.extra.values.length]).toEqual([undefined, 12]);
});

it.each(listOperatorSpecs('filters'))('matches a run for the filter $op', async (spec) => {
  const { prediction, showsAll } = await observe({ filters: [spec] });
  expect([showsAll, prediction.streamable]).toEqual([true, true]);
});

it('counts one more pass for each dependent layer, and none for an independent attribute', async () => {
  const attributes = {
    c: { op: 'normalized', field: 'b' },
    b: { op: 'formula', expression: 'a * a' },
    a: { op: 'zscore', field: 'x' },
    other: { op: 'tscore', field: 'y' },
  };
  expect((await observe({ attributes })).passes).toBe(3);
});

it('reports an invalid request, or a column that the schema lacks, without throwing', () => {
  expect(predict({ limit: 'ten' })).toMatchObject({
    valid: false,
    errors: [{ code: 'INVALID_REQUEST', path: 'limit' }],
  });
  expect(predict({ groupBy: ['regin'] }, { region: 'text' }).errors[0].message).toContain(
    'Did you mean "region"?',
  );
  expect(predict({ groupBy: ['REGION', 'user.id'] }, ['region', 'user']).valid).toBe(true);
});

describe('manifest', () => {
  it('is plain JSON', () => expect(JSON.parse(JSON.stringify(manifest()))).toEqual(manifest()));

  it.each([
    ['process_stream', true, true, true],
    ['synth_stream', true, false, true],
    ['watch', true, false, false],
    ['filter_to_file', false, true, true],
  ])('annotates %s', (name, streamable, deterministic, expensive) => {
    expect(manifest().operations.find((operation) => operation.name === name)!.annotations).toEqual({
      streamable,
      deterministic,
      expensive,
    });
  });

  it('has a JSON Schema with every aggregator and its bounds', () => {
    const { anyOf } = (manifest().requestSchema.properties!.aggregate as any).additionalProperties;
    expect(anyOf.map(({ properties }) => properties.op.const)).toEqual(Object.keys(schemas.aggregators));
    expect(anyOf.find(({ properties }) => properties.op.const === 'percentile')).toMatchObject({
      required: ['op', 'field', 'p'],
      additionalProperties: false,
      properties: { p: { minimum: 0, maximum: 100 } },
    });
  });
});
