// Compiled by ../types.spec.ts, and never run.
import {
  collectRecords,
  concatPages,
  countRecords,
  draftRecords,
  eachRecord,
  filterRecords,
  fromRows,
  iterate,
  latestAttempt,
  limitRecords,
  mapRecords,
  memoryStore,
  reduceRecords,
  scanRecords,
  takeRecords,
  untilRecord,
  type Page,
  type ReadResult,
  type RunningResult,
  type StopReason,
} from 'rx-tide';
import { map, of, type Observable } from 'rxjs';
import { expectTypeOf, it } from 'vitest';

type Text = { kind: 'text'; text: string };
type Call = { kind: 'call'; tool: string };
type Token = Text | Call;
declare const pages: Observable<Page<Token>>;
declare const plain: Observable<Token>;
const isCall = (token: Token): token is Call => token.kind === 'call';

it('infers callbacks and results through a pipe of pages', () => {
  const read = pages.pipe(
    takeRecords({ until: (token) => (expectTypeOf(token).toEqualTypeOf<Token>(), false) }),
    untilRecord((token) => token.kind === 'call'),
    limitRecords(10),
    mapRecords((token) => token.kind.length),
    reduceRecords((sum, length) => sum + length, 0, { until: (sum, length) => sum > length }),
  );
  expectTypeOf(read).toEqualTypeOf<Observable<ReadResult<number>>>();
  // @ts-expect-error: only a call has a tool
  pages.pipe(mapRecords((token) => token.tool));
  // @ts-expect-error: the records are not numbers
  pages.pipe(filterRecords((record: number) => record > 0));
});

it('infers the same from plain values', () => {
  expectTypeOf(plain.pipe(takeRecords())).toEqualTypeOf<Observable<Page<Token>>>();
  expectTypeOf(of(1, 2).pipe(mapRecords((n) => n.toFixed()))).toEqualTypeOf<Observable<Page<string>>>();
  expectTypeOf(of<string | null>('a').pipe(eachRecord())).toEqualTypeOf<Observable<string | null>>();
});

it('narrows with a named guard and with an inferred one', () => {
  expectTypeOf(pages.pipe(filterRecords(isCall))).toEqualTypeOf<Observable<Page<Call>>>();
  expectTypeOf(plain.pipe(filterRecords(isCall), eachRecord())).toEqualTypeOf<Observable<Call>>();
  expectTypeOf(pages.pipe(filterRecords((token) => token.kind === 'text'))).toEqualTypeOf<
    Observable<Page<Text>>
  >();
  // `until` sees the records that are dropped too.
  pages.pipe(filterRecords(isCall, { until: (token) => token.kind === 'text' }));
});

it('takes the type of the records by name, for a predicate of a wider type', () => {
  const hasKind = (record: { kind: string }) => record.kind !== '';
  expectTypeOf(pages.pipe(filterRecords<Token>(hasKind))).toEqualTypeOf<Observable<Page<Token>>>();
});

it('does not take data with its own values key for a page', () => {
  type Series = { values: number[]; lastOffset: number };
  const series: Series = { values: [1], lastOffset: 0 };
  expectTypeOf(of(series).pipe(eachRecord())).toEqualTypeOf<Observable<Series>>();
  expectTypeOf(fromRows([series]).pipe(mapRecords(({ values }) => values))).toEqualTypeOf<
    Observable<Page<number[]>>
  >();
});

it('promises a stop only where there is one emission', () => {
  expectTypeOf(pages.pipe(collectRecords())).toEqualTypeOf<Observable<ReadResult<Token[]>>>();
  pages.pipe(countRecords()).subscribe(({ stop }) => expectTypeOf(stop).toEqualTypeOf<StopReason>());
  pages
    .pipe(scanRecords((text, token) => text + token.kind, ''))
    .subscribe(({ stop }) => expectTypeOf(stop).toEqualTypeOf<StopReason | undefined>());
});

it('returns a recipe a draft that can be changed', () => {
  const seed: { readonly kinds: readonly string[] } = { kinds: [] };
  const read = pages.pipe(draftRecords((draft, token) => draft.kinds.push(token.kind), seed));
  expectTypeOf(read).toEqualTypeOf<Observable<RunningResult<typeof seed>>>();
});

it('infers the record of a stream inside latestAttempt', () => {
  const records = memoryStore().stream<Text>('chat').read();
  const answer = records.pipe(latestAttempt(scanRecords((text, { body }) => text + body.text, '')));
  expectTypeOf(answer).toEqualTypeOf<Observable<RunningResult<string>>>();
});

it('carries the type through concatPages, iterate and an operator of RxJS', async () => {
  expectTypeOf(concatPages(pages, plain, { after: 3 })).toEqualTypeOf<Observable<Page<Token>>>();
  for await (const page of iterate(pages)) expectTypeOf(page).toEqualTypeOf<Page<Token>>();
  const passed = pages.pipe(
    map((page) => page),
    eachRecord(),
  );
  expectTypeOf(passed).toEqualTypeOf<Observable<Token>>();
});

it('rejects an unknown bound', () => {
  // @ts-expect-error: it is `timeout`
  pages.pipe(takeRecords({ timeoutMs: 5 }));
});
