// Compiled by ../types.spec.ts, and never run.
import {
  chain,
  compose,
  composeStream,
  csv,
  defineComponent,
  fromRows,
  json,
  mergeStates,
  ndjson,
  processBuffered,
  processStream,
  streamResult,
  synth,
  type Page,
  type ResultRow,
  type RunningRow,
  type Scalar,
  type TideRequest,
} from 'rx-tide';
import { readRows } from 'rx-tide/node';
import { lastValueFrom, type Observable } from 'rxjs';
import { expectTypeOf, it } from 'vitest';

type Sale = { region: 'CA' | 'NY'; item: string; price: number; day: Date; note?: string };
type Row = Readonly<Record<string, unknown>>;
type AggregateValue = number | null;
declare const sales: Observable<Page<Sale>>;
const n = { op: 'count' } as const;
const p50 = { op: 'median', field: 'price' } as const;

it('infers keys from the records, and aggregates from their operators', async () => {
  const { rows } = await processBuffered(sales, {
    groupBy: ['region', 'day', 'note'],
    aggregate: { n: { op: 'count' }, total: { op: 'sum', field: 'price' }, p50 },
  });
  expectTypeOf(rows[0]).toEqualTypeOf<
    Readonly<{
      region: 'CA' | 'NY';
      day: string;
      note: string | null;
      n: number;
      total: number;
      p50: AggregateValue;
    }>
  >();
});

it('makes aggregates of class none optional in chunks', async () => {
  type Running = Readonly<{ n: number; p50?: AggregateValue }>;
  sales
    .pipe(processStream({ aggregate: { n, p50 } }))
    .subscribe(({ rows }) => expectTypeOf(rows[0]).toEqualTypeOf<Running>());
  for await (const { rows } of streamResult(sales, { aggregate: { n, p50 } }).chunks)
    expectTypeOf(rows[0]).toEqualTypeOf<Running>();
  mergeStates({ aggregate: { n, p50 } }, []).subscribe(({ rows }) =>
    expectTypeOf(rows[0]).toEqualTypeOf<Running>(),
  );
});

it('names a grouper by its field, or by as', async () => {
  const { rows } = await processBuffered(sales, {
    groupBy: [
      { op: 'date', field: 'day', unit: 'month', as: 'month' },
      { op: 'date', field: 'day', unit: 'weekday' },
      { op: 'range', field: 'price', width: 10 },
      { op: 'category', field: 'region', as: 'state' },
    ],
  });
  expectTypeOf(rows[0]).toEqualTypeOf<
    Readonly<{ month: string | null; day: AggregateValue; price: AggregateValue; state: 'CA' | 'NY' }>
  >();
});

it('returns min, max and mode the kind of their field', async () => {
  const { rows } = await processBuffered(sales, {
    aggregate: {
      cheapest: { op: 'min', field: 'price' },
      latest: { op: 'max', field: 'day' },
      first: { op: 'min', field: 'item' },
      mostFrequent: { op: 'mode', field: 'region' },
    },
  });
  // Numeric text is ordered as numbers, and given as one.
  expectTypeOf(rows[0]).toEqualTypeOf<
    Readonly<{
      cheapest: AggregateValue;
      latest: string | null;
      first: string | AggregateValue;
      mostFrequent: 'CA' | 'NY' | null;
    }>
  >();
});

it('adds attributes to the records, and groups by them', async () => {
  const attributes = {
    z: { op: 'zscore', field: 'price' },
    isExpensive: { op: 'formula', expression: 'price > 9' },
  } as const;
  const { rows } = await processBuffered(sales, { where: 'price > 0', attributes });
  expectTypeOf(rows[0].z).toEqualTypeOf<AggregateValue>();
  expectTypeOf(rows[0].isExpensive).toEqualTypeOf<Scalar>();
  expectTypeOf(rows[0].day).toEqualTypeOf<Date>();
  const grouped = await processBuffered(sales, { attributes, groupBy: ['z'] });
  expectTypeOf(grouped.rows[0]).toEqualTypeOf<{ readonly z: AggregateValue }>();
  const untyped = await processBuffered(csv(''), { attributes });
  expectTypeOf(untyped.rows[0].z).toEqualTypeOf<AggregateValue>();
  expectTypeOf(untyped.rows[0].other).toEqualTypeOf<Scalar>();
});

it('keeps each member of a union of records', async () => {
  type Token = { kind: 'text'; text: string } | { kind: 'call'; tool: string };
  const tokens = {} as Observable<Page<Token>>;
  const { rows } = await processBuffered(tokens, { attributes: { z: { op: 'zscore', field: 'kind' } } });
  for (const row of rows) if (row.kind === 'call') expectTypeOf(row.tool).toEqualTypeOf<string>();
  expectTypeOf<ResultRow<{ groupBy: ['kind', 'tool'] }, Token>>().toEqualTypeOf<
    Readonly<{ kind: 'text' | 'call'; tool: string | null }>
  >();
});

it('follows a dotted path', () => {
  type Event = { body: { status: number; user?: { name: string } } };
  expectTypeOf<ResultRow<{ groupBy: ['body.status', 'body.user.name', 'body.x'] }, Event>>().toEqualTypeOf<
    Readonly<{ 'body.status': number; 'body.user.name': string | null; 'body.x': Scalar }>
  >();
});

it('keeps only return.columns', async () => {
  const request = { groupBy: ['region'], aggregate: { n, p50 }, return: { columns: ['p50'] } } as const;
  const { rows } = await processBuffered(sales, request);
  expectTypeOf(rows[0]).toEqualTypeOf<{ readonly p50: AggregateValue }>();
  expectTypeOf<RunningRow<typeof request, Sale>>().toEqualTypeOf<{ readonly p50?: AggregateValue }>();
  const picked = await processBuffered(sales, { return: { columns: ['item', 'price'] } });
  expectTypeOf(picked.rows[0]).toEqualTypeOf<Readonly<{ item: string; price: number }>>();
});

it('promises no column where the columns are chosen at run time', async () => {
  const columns: string[] = ['n'];
  const { rows } = await processBuffered(sales, { aggregate: { n, p50 }, return: { columns } });
  expectTypeOf(rows[0]).toEqualTypeOf<Readonly<{ n?: number; p50?: AggregateValue }>>();
});

it('returns the records themselves for empty stages', async () => {
  const { rows } = await processBuffered(sales, { groupBy: [], aggregate: {} });
  expectTypeOf(rows[0]).toEqualTypeOf<Readonly<Sale>>();
});

it('types an aggregate by its own component', async () => {
  const tags = defineComponent({
    name: 'tags',
    version: 1,
    mergeability: 'none',
    input: 'key',
    init: (): string[] => [],
    add: (all, tag) => [...all, String(tag)],
    merge: (one, other) => [...one, ...other],
    result: (all) => all,
  });
  const request = { aggregate: { all: { op: 'tags', field: 'item' }, n } } as const;
  const { rows } = await processBuffered(sales, request, { components: [tags] });
  expectTypeOf(rows[0]).toEqualTypeOf<Readonly<{ all: string[]; n: number }>>();
  sales
    .pipe(processStream(request, { components: [tags] }))
    .subscribe((chunk) => expectTypeOf(chunk.rows[0].all).toEqualTypeOf<string[] | undefined>());
  // @ts-expect-error: the component is not passed
  await processBuffered(sales, request);
});

it('types each slot of a composition', async () => {
  const requests = [{ groupBy: ['region'] }, { aggregate: { p50 } }] as const;
  const { responses } = await lastValueFrom(compose(sales, { requests }));
  expectTypeOf(responses[0].rows[0]).toEqualTypeOf<{ readonly region: 'CA' | 'NY' }>();
  expectTypeOf(responses[1].rows[0]).toEqualTypeOf<{ readonly p50: AggregateValue }>();
  composeStream(sales, { requests }).subscribe(({ index, chunk }) => {
    if (index === 1) expectTypeOf(chunk.rows[0]).toEqualTypeOf<{ readonly p50?: AggregateValue }>();
  });
});

it('feeds the row type of each stage to the next', async () => {
  const stages = chain(sales, {
    stages: [
      { groupBy: ['region', 'item'], aggregate: { n } },
      { groupBy: ['region'], aggregate: { most: { op: 'max', field: 'n' } } },
    ],
  });
  const { rows } = await lastValueFrom(stages);
  expectTypeOf(rows[0]).toEqualTypeOf<Readonly<{ region: 'CA' | 'NY'; most: AggregateValue }>>();
});

it('returns open rows for a request that is put together at run time', async () => {
  const open: TideRequest = {};
  expectTypeOf((await processBuffered(sales, open)).rows[0]).toEqualTypeOf<Row>();
  expectTypeOf((await processBuffered(sales, JSON.parse('{}'))).rows[0]).toEqualTypeOf<Row>();
  sales.pipe(processStream(open)).subscribe(({ rows }) => expectTypeOf(rows[0]).toEqualTypeOf<Row>());
  const { responses } = await lastValueFrom(compose(sales, { requests: [open].slice() }));
  expectTypeOf(responses[5].rows[0]).toEqualTypeOf<Row>();
});

it('keeps the aggregates where only the keys are chosen at run time', async () => {
  const groupBy: string[] = ['region'];
  const { rows } = await processBuffered(sales, { groupBy, aggregate: { n } });
  expectTypeOf(rows[0].n).toEqualTypeOf<number>();
  expectTypeOf(rows[0].region).toEqualTypeOf<Scalar>();
  sales.pipe(processStream({ groupBy, aggregate: { n, p50 } })).subscribe((chunk) => {
    expectTypeOf(chunk.rows[0].n).toEqualTypeOf<number>();
    expectTypeOf(chunk.rows[0].p50).toEqualTypeOf<AggregateValue | undefined>();
  });
});

it('infers from a request that was written with satisfies', () => {
  const request = { groupBy: ['region'], aggregate: { n: { op: 'count' } } } as const satisfies TideRequest;
  expectTypeOf<ResultRow<typeof request, Sale>>().toEqualTypeOf<
    Readonly<{ region: 'CA' | 'NY'; n: number }>
  >();
});

it('infers the rows of synth', async () => {
  const source = synth({
    rows: 1,
    fields: { tier: { distribution: 'category', values: ['a', 'b'], nullRate: 0.1 } },
  });
  const { rows } = await processBuffered(source, { groupBy: ['tier'] });
  expectTypeOf(rows[0]).toEqualTypeOf<{ readonly tier: 'a' | 'b' | null }>();
});

it('infers from a source that is written in the call', async () => {
  const request = { groupBy: ['a'] } as const;
  expectTypeOf((await processBuffered(fromRows([{ a: 1 }]), request)).rows[0].a).toEqualTypeOf<number>();
  expectTypeOf((await processBuffered(csv<{ a: number }>(''), request)).rows[0].a).toEqualTypeOf<number>();
  expectTypeOf((await processBuffered(csv(''), {})).rows[0].a).toEqualTypeOf<Scalar>();
  expectTypeOf((await processBuffered(json(''), {})).rows[0].a).toBeUnknown();
  expectTypeOf((await processBuffered(ndjson(''), {})).rows[0].a).toBeUnknown();
  expectTypeOf((await processBuffered(readRows(''), {})).rows[0].a).toBeUnknown();
});

it('rejects what the engine would', () => {
  // @ts-expect-error: no such operator
  processStream({ aggregate: { a: { op: 'avg', field: 'price' } } });
  // @ts-expect-error: `p` is missing
  processStream({ aggregate: { a: { op: 'percentile', field: 'price' } } });
  // @ts-expect-error: no such unit
  processStream({ groupBy: [{ op: 'date', field: 'day', unit: 'decade' }] });
  // @ts-expect-error: it is `groupBy`
  processStream({ groupby: ['region'] });
});

it('types chunks by the emit option', () => {
  const request = { groupBy: ['region'], aggregate: { n } } as const;
  type Expected = { region: 'CA' | 'NY'; n: number };
  sales.pipe(processStream(request, { emit: 'deltas' })).subscribe((chunk) => {
    expectTypeOf(chunk.kind).toEqualTypeOf<'delta'>();
    expectTypeOf(chunk.upserts[0]!).toExtend<Expected>();
    expectTypeOf(chunk.deletes[0]!).toExtend<Expected>();
    expectTypeOf(chunk).not.toHaveProperty('rows');
  });
  sales
    .pipe(processStream(request, { every: 0 }))
    .subscribe((chunk) => expectTypeOf(chunk).not.toHaveProperty('upserts'));
  composeStream(sales, { requests: [request] }, { emit: 'deltas' }).subscribe(({ chunk }) =>
    expectTypeOf(chunk.upserts[0]!).toExtend<Expected>(),
  );
  // @ts-expect-error: processBuffered has no chunks.
  void processBuffered(sales, request, { emit: 'deltas' });
});
