// Random RxJS pipelines over paged sources, compared with the same pipelines over single records.
import * as fc from 'fast-check';
import * as rx from 'rxjs';
import { collectRecords, fromRows, mapRecords, processStream, TideError } from 'rx-tide';
import { expect, it } from 'vitest';
import { runMarbles } from '../support/marbles.ts';

const JOINS = {
  concat: (sources) => rx.concat(...sources),
  merge: (sources) => rx.merge(...sources),
  concatMap: (sources) => rx.from(sources).pipe(rx.concatMap((source: any) => source)),
  mergeMap: (sources) => rx.from(sources).pipe(rx.mergeMap((source: any) => source, 2)),
};
const LOSSLESS = {
  delay: (amount) => rx.delay(amount),
  subscribeOn: (amount) => rx.subscribeOn(rx.asyncScheduler, amount),
  repeat: () => rx.repeat(2),
  share: () => rx.share(),
  startWith: () => rx.startWith({ id: 1e6 }),
  endWith: () => rx.endWith({ id: 2e6 }),
  step: () => mapRecords((row) => row),
};
const LOSSY = {
  skip: (amount) => rx.skip(amount),
  take: (amount) => rx.take(amount),
  takeLast: (amount) => rx.takeLast(amount),
  takeUntil: (amount) => rx.takeUntil(rx.timer(amount)),
  filter: (amount) => rx.filter((_, index) => index !== amount),
  debounceTime: (amount) => rx.debounceTime(amount),
  auditTime: (amount) => rx.auditTime(amount),
  throttleTime: (amount) => rx.throttleTime(amount),
  sampleTime: (amount) => rx.sampleTime(amount),
  replayTwice: () => (source) => source.pipe(rx.shareReplay(), rx.repeat(2)),
  lateShareReplay: () => (source) =>
    rx.defer(() => {
      const shared = source.pipe(rx.shareReplay(1));
      shared.subscribe();
      return shared.pipe(rx.subscribeOn(rx.asyncScheduler, 1000));
    }),
};
const OPERATORS = { ...LOSSLESS, ...LOSSY };

const amount = fc.integer({ min: 1, max: 4 });
const leaf = fc.record({
  // Several pages each: an operator that passes every page of a read is indistinguishable from `tap`.
  pageSize: fc.integer({ min: 2, max: 4 }),
  recordCount: fc.integer({ min: 17, max: 24 }),
  failAt: fc.option(fc.nat(16), { nil: undefined }),
  delay: fc.nat(3),
});
const reliableLeaf = leaf.map((node) => ({ ...node, failAt: undefined }));

function createTreeArbitrary(operatorNames: string[], depth: number, leafArbitrary: fc.Arbitrary<any>) {
  if (depth === 0) return leafArbitrary;
  const child = createTreeArbitrary(operatorNames, depth - 1, leafArbitrary);
  return fc.oneof(
    leafArbitrary,
    fc.record({
      join: fc.constantFrom(...Object.keys(JOINS)),
      children: fc.array(child, { minLength: 1, maxLength: 3 }),
    }),
    fc.record({ operator: fc.constantFrom(...operatorNames), amount, child }),
  );
}

/** A subtree whose sources each fail at most once, inside a `retry`. */
const retried = fc.record({
  retryDelay: fc.option(amount, { nil: undefined }),
  child: createTreeArbitrary(['delay', 'subscribeOn', 'repeat'], 2, leaf),
});

/** The model has no failures, since a retry must deliver each record once. */
function buildPipeline(root, isPaged: boolean) {
  let nextId = 0;
  function buildNode(node): rx.Observable<any> {
    if (node.join) return JOINS[node.join](node.children.map(buildNode));
    if (node.operator === 'step' && !isPaged) return buildNode(node.child);
    if (node.operator) return buildNode(node.child).pipe(OPERATORS[node.operator](node.amount));
    if (node.child) return buildNode(node.child).pipe(rx.retry({ delay: node.retryDelay }));
    const rows = Array.from({ length: node.recordCount }, () => ({ id: nextId++ }));
    let { failAt } = node;
    const flakyRows = {
      *[Symbol.iterator]() {
        for (const [index, row] of rows.entries()) {
          if (index === failAt) throw ((failAt = undefined), new Error('transient'));
          yield row;
        }
      },
    };
    const source: rx.Observable<any> = isPaged
      ? fromRows(flakyRows, { pageSize: node.pageSize })
      : rx.from(rows);
    return node.delay ? source.pipe(rx.observeOn(rx.asyncScheduler, node.delay)) : source;
  }
  return buildNode(root);
}

const CONSUMERS = {
  'an end': (source) =>
    source.pipe(
      collectRecords(),
      rx.map(({ value }) => value),
    ),
  'a request': (source) =>
    source.pipe(
      processStream({ sort: ['id'] }),
      rx.last(),
      rx.map(({ rows }) => rows),
    ),
};

/** Runs in virtual time, and returns the sorted ids or the error. */
function runPipeline(createResult: () => rx.Observable<any>) {
  let outcome;
  runMarbles(() => {
    createResult().subscribe({
      next: (rows) => (outcome = rows.map(({ id }) => id).sort((left, right) => left - right)),
      error: (error) => (outcome = error),
    });
  });
  expect(outcome).toBeDefined();
  return outcome;
}

const runModel = (tree) => runPipeline(() => buildPipeline(tree, false).pipe(rx.toArray()));

it.each(Object.entries(CONSUMERS))(
  'joins, shares and retries exactly before %s',
  { tags: 'slow' },
  async (_, consume) => {
    const trees = createTreeArbitrary(Object.keys(LOSSLESS), 3, fc.oneof(reliableLeaf, retried));
    await fc.assert(
      fc.property(trees, (tree) => {
        expect(runPipeline(() => consume(buildPipeline(tree, true)))).toEqual(runModel(tree));
      }),
      { numRuns: 300 },
    );
  },
);

it.each(Object.entries(CONSUMERS))('is exact or fails with a TideError before %s', async (_, consume) => {
  const lossy = fc.record({
    operator: fc.constantFrom(...Object.keys(LOSSY)),
    amount,
    child: createTreeArbitrary(['delay', 'subscribeOn', 'step'], 2, reliableLeaf),
  });
  const trees = createTreeArbitrary(['delay', 'share', 'startWith', 'step'], 2, fc.oneof(lossy, retried));
  let errorCount = 0;
  await fc.assert(
    fc.property(trees, (tree) => {
      const actual = runPipeline(() => consume(buildPipeline(tree, true)));
      if (actual instanceof TideError) errorCount++;
      else expect(actual).toEqual(runModel(tree));
    }),
    { numRuns: 300 },
  );
  expect(errorCount).toBeGreaterThan(75);
});
