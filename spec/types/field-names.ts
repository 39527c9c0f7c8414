// Compiled by ../types.spec.ts, and never run.
import {
  chain,
  compose,
  composeStream,
  csv,
  facet,
  fromBatches,
  processBuffered,
  processRemote,
  processStream,
  remoteStore,
  streamResult,
  type CheckedRequest,
  type Facet,
  type FacetResult,
  type NumericFacet,
  type Page,
  type TideRequest,
  type ValuesFacet,
} from 'rx-tide';
import type { WorkerEngine } from 'rx-tide/worker';
import { lastValueFrom, type Observable } from 'rxjs';
import { expectTypeOf, it } from 'vitest';

interface Employee {
  name: string;
  manager?: Employee;
}
interface Sale {
  region: 'CA' | 'NY';
  price: number;
  at: Date;
  seller: Employee;
  tags: string[];
  labels: Record<string, string>;
  payload: unknown;
  'unit.name': string;
}
declare const sales: Observable<Page<Sale>>;
declare const plainSales: Observable<Sale>;
declare const engine: WorkerEngine;
const n = { op: 'count' } as const;

it('accepts fields, paths, attributes and result columns where each is available', () => {
  sales.pipe(
    processStream({
      window: { field: 'at', size: 60_000, step: 1000 },
      filters: [{ op: 'notNull', field: 'seller.manager.manager.manager.name' }],
      attributes: {
        net: { op: 'formula', expression: 'price * 0.8' },
        year: { op: 'datePart', field: 'at', part: 'year' },
      },
      groupBy: [
        'year',
        'tags.0',
        'labels.any',
        'payload.a.b',
        'unit.name',
        { op: 'range', field: 'net', width: 5, as: 'bin' },
      ],
      aggregate: { n, ratio: { op: 'ratio', field: 'net', by: 'price' } },
      overlays: { change: { op: 'deltaVsPrior', field: 'n', along: 'bin' } },
      sort: ['year', { field: 'ratio', desc: true }],
      return: { columns: ['bin', 'n'], precision: 3 },
    }),
  );
  plainSales.pipe(processStream({ sort: ['seller.name'], return: { columns: ['region'] } }));
});

it('rejects an unknown field in every stage', () => {
  // @ts-expect-error
  sales.pipe(processStream({ groupBy: ['regoin'] }));
  // @ts-expect-error
  plainSales.pipe(processStream({ groupBy: [{ op: 'date', field: 'time', unit: 'day' }] }));
  // @ts-expect-error
  sales.pipe(processStream({ groupBy: ['seller.manager.nmae'] }));
  // @ts-expect-error
  sales.pipe(processStream({ groupBy: ['price.cents'] }));
  // @ts-expect-error
  sales.pipe(processStream({ window: { field: 'time', size: 2, step: 1 } }));
  // @ts-expect-error
  sales.pipe(processStream({ filters: [{ op: 'isNull', field: 'cost' }] }));
  // @ts-expect-error
  sales.pipe(processStream({ attributes: { z: { op: 'zscore', field: 'cost' } } }));
  const attributes = { z: { op: 'zscore', field: 'price' } } as const;
  // @ts-expect-error: filters run before attributes
  sales.pipe(processStream({ attributes, filters: [{ op: 'isNull', field: 'z' }] }));
  // @ts-expect-error
  sales.pipe(processStream({ aggregate: { r: { op: 'ratio', field: 'price', by: 'cost' } } }));
  // @ts-expect-error: `price` is not a column of the result
  sales.pipe(processStream({ aggregate: { n }, sort: ['price'] }));
  // @ts-expect-error
  sales.pipe(processStream({ aggregate: { n }, overlays: { share: { op: 'shareOfTotal', field: 'm' } } }));
  // @ts-expect-error
  sales.pipe(processStream({ return: { columns: ['cost'] } }));
});

it('rejects an unknown key at any depth, also over untyped rows', () => {
  // @ts-expect-error
  csv('').pipe(processStream({ groupBy: ['a'], limt: 5 }));
  // @ts-expect-error
  sales.pipe(processStream({ aggregate: { n: { op: 'count', feild: 'price' } } }));
  // @ts-expect-error
  sales.pipe(processStream({ sort: [{ field: 'price', descending: true }] }));
});

it('checks the request of every function', async () => {
  // @ts-expect-error
  await processBuffered(sales, { groupBy: ['regoin'] });
  // @ts-expect-error
  streamResult(fromBatches({} as Observable<Sale[]>), { groupBy: ['regoin'] });
  // @ts-expect-error
  compose(sales, { requests: [{ groupBy: ['region'] }, { groupBy: ['regoin'] }] });
  // @ts-expect-error
  composeStream(sales, { requests: [{ groupBy: ['regoin'] }] });
  // @ts-expect-error: the first stage drops `price`
  chain(sales, { stages: [{ groupBy: ['region'] }, { groupBy: ['price'] }] });
  // @ts-expect-error
  processRemote(remoteStore('').stream<Sale>('sales'), { groupBy: ['regoin'] });
  // @ts-expect-error
  engine.processStream(remoteStore('').stream<Sale>('sales'), { groupBy: ['regoin'] });
  engine.processStream(new Blob(), { groupBy: ['anything'] });
  // @ts-expect-error
  facet(sales, { fields: ['regoin'] });
  // @ts-expect-error
  facet(sales, { fields: ['region'], filters: [{ op: 'isNull', field: 'cost' }] });
});

it('accepts any name over untyped rows, and names that are not literals', async () => {
  const field: string = 'anything';
  await processBuffered(csv(''), {
    groupBy: ['a.b'],
    attributes: { z: { op: 'zscore', field: 'c' } },
    sort: ['a.b'],
  });
  await processBuffered({} as Observable<unknown>, {
    attributes: { z: { op: 'zscore', field: 'c' } },
    sort: ['d'],
  });
  await processBuffered({} as Observable<any>, { groupBy: ['a'] });
  await processBuffered(sales, {
    groupBy: [field],
    aggregate: { sum: { op: 'sum', field } },
    sort: ['other'],
  });
  await processBuffered(sales, { groupBy: ['regoin'] } as TideRequest);
  await processBuffered(sales, { ...({} as TideRequest), sort: ['n'] });
  sales.pipe(processStream({} as Pick<TideRequest, 'filters' | 'sort'>));
  processStream({ groupBy: ['anything'] });
});

it('infers the records of a platform Observable', async () => {
  interface WebObservable<T> {
    subscribe(
      observer?: ((value: T) => void) | { next?: (value: T) => void },
      options?: { signal?: AbortSignal },
    ): void;
    first(options?: { signal?: AbortSignal }): Promise<T>;
  }
  const { rows } = await processBuffered({} as WebObservable<Sale>, { groupBy: ['region'] });
  expectTypeOf(rows[0].region).toEqualTypeOf<'CA' | 'NY'>();
});

it('accepts a field of any member of a union', async () => {
  await processBuffered({} as Observable<{ text: string } | { tool: string }>, { groupBy: ['text', 'tool'] });
});

it('supports generic wrappers', async () => {
  const groupByRegion = <T extends { region: string }>(source: Observable<Page<T>>) =>
    processBuffered(source, { groupBy: ['region'] });
  const runAny = <T>(source: Observable<Page<T>>, request: TideRequest) => processBuffered(source, request);
  const runChecked = <const Request extends TideRequest>(request: CheckedRequest<Request, Sale>) =>
    processBuffered<Sale, Request>(sales, request);
  await groupByRegion(sales);
  await runAny(sales, {});
  expectTypeOf((await runChecked({ aggregate: { n } })).rows[0].n).toEqualTypeOf<number>();
});

it('types facets by field', async () => {
  const { facets } = await lastValueFrom(
    facet(sales, { fields: ['region', 'price', { field: 'seller.name', kind: 'values', top: 3 }] }),
  );
  expectTypeOf<keyof typeof facets>().toEqualTypeOf<'region' | 'price' | 'seller.name'>();
  expectTypeOf(facets.region).toEqualTypeOf<ValuesFacet<'CA' | 'NY'>>();
  expectTypeOf(facets['seller.name']).toEqualTypeOf<ValuesFacet<string>>();
  expectTypeOf(facets.price).toEqualTypeOf<NumericFacet | ValuesFacet<never>>();
  facet(sales, { fields: ['region', 'price'] }) satisfies Observable<FacetResult>;
  const untyped = await lastValueFrom(facet(csv(''), { fields: ['a', { field: 'b', kind: 'numeric' }] }));
  expectTypeOf(untyped.facets.a).toEqualTypeOf<Facet>();
  expectTypeOf(untyped.facets.b).toEqualTypeOf<NumericFacet>();
});
