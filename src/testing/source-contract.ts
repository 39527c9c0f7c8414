import { BehaviorSubject, firstValueFrom, lastValueFrom, takeWhile, timer, type Observable } from 'rxjs';
import { getCell } from '../core/columns.ts';
import { checkArgument, checkOptions, functionValidator, type Validator } from '../core/options.ts';
import type { Page } from '../core/page.ts';
import type { BatchPage } from '../core/record-batch.ts';
import { describeSource, type OpenOptions } from '../core/source.ts';
import { runContract, type ContractTest } from './run-contract.ts';
import { assertEqual } from './store-contract/helpers.ts';

type Source = Observable<Page<unknown>>;
type Entry = readonly [offset: number, record: unknown];

/** The options of `checkSourceContract`. */
export interface SourceContractOptions {
  /** The records that the source must emit, in order. At least two, and ideally enough for several batches. */
  readonly expectedRows: readonly object[];
  /** Creates the same source over different content, to check that its identity differs. */
  readonly createChangedSource?: (() => Source) | undefined;
  /** Your test runner's `it` or `test`. With it each test case is registered instead of run. */
  readonly test?: ((title: string, run: () => Promise<void>) => unknown) | undefined;
}

const rowsValidator: Validator = [
  'an array of at least two records',
  (value) => Array.isArray(value) && value.length > 1,
];

const getField = (record: unknown, name: string): unknown =>
  (record as Record<string, unknown> | undefined)?.[name] ?? null;

/** Reads `source` to its end. If `options` has one column and no `rows`, a record is the value of that column. */
async function readEntries(source: Source, options: OpenOptions = {}): Promise<Entry[]> {
  const entries: Entry[] = [];
  const name = options.rows ? undefined : options.columns?.[0];
  let stop: unknown;
  await describeSource(source)
    .open(options)
    .forEach((page: BatchPage) => {
      const column = name === undefined ? undefined : page.batch?.getColumn?.(name);
      for (let row = 0; row < page.offsets.length; row++) {
        const record = page.values[row];
        entries.push([
          page.offsets[row]!,
          column ? getCell(column, row) : name === undefined ? record : getField(record, name),
        ]);
      }
      stop = page.stop;
    });
  assertEqual({ stop }, { stop: 'Done' });
  return entries;
}

/** Compares element by element, so that the error shows the first difference. */
function assertEqualEntries(actual: readonly Entry[], expected: readonly Entry[]): void {
  for (let index = 0; index < Math.max(actual.length, expected.length); index++)
    assertEqual(actual[index], expected[index]);
}

async function getIdentity(source: Source): Promise<string | undefined> {
  const { identity } = describeSource(source);
  return identity && lastValueFrom(identity());
}

function createTests(
  createSource: () => Source,
  { expectedRows, createChangedSource }: SourceContractOptions,
): ContractTest[] {
  const names = [...new Set(expectedRows.flatMap((row) => Object.keys(row)))];
  /** Returns the expected records at the offsets of a complete read, which may have gaps. */
  const getExpected = async (): Promise<Entry[]> => {
    const entries = await readEntries(createSource());
    return expectedRows.map((row, index) => [entries[index]?.[0] ?? index, row]);
  };
  const getStarts = (expected: Entry[]): number[] =>
    [
      ...new Set([
        1,
        2,
        expected.length >> 1,
        (expected.length >> 1) + 1,
        expected.length - 1,
        expected.length,
      ]),
    ].filter((start) => start <= expected.length);

  return Object.entries({
    'emits the expected records and stops with Done': async () =>
      assertEqualEntries(await readEntries(createSource()), await getExpected()),
    'emits the same records again after an interrupted read, if it is replayable': async () => {
      const source = createSource();
      if (!describeSource(source).replayable) return;
      await lastValueFrom(source.pipe(takeWhile((page) => page.values.length === 0, true)));
      assertEqualEntries(await readEntries(source), await getExpected());
    },
    'resumes after an offset without losing or repeating a record': async () => {
      const expected = await getExpected();
      for (const start of getStarts(expected))
        assertEqualEntries(
          await readEntries(createSource(), { after: expected[start - 1]![0] }),
          expected.slice(start),
        );
    },
    'emits the same values for a requested column, also when it resumes': async () => {
      const expected = await getExpected();
      for (const name of names) {
        const cells = expected.map(([offset, row]): Entry => [offset, getField(row, name)]);
        assertEqualEntries(await readEntries(createSource(), { columns: [name] }), cells);
        assertEqualEntries(
          await readEntries(createSource(), { columns: [name], after: cells[0]![0] }),
          cells.slice(1),
        );
      }
    },
    'emits every record when no column is requested': async () =>
      assertEqual((await readEntries(createSource(), { columns: [] })).length, expectedRows.length),
    'emits complete rows when they are needed beside columns': async () =>
      assertEqualEntries(
        await readEntries(createSource(), { columns: names.slice(0, 1), rows: true }),
        await getExpected(),
      ),
    'does not finish while it is paused': async () => {
      const paused = new BehaviorSubject(true);
      const entries = readEntries(createSource(), { paused });
      const isFinished = await Promise.race([
        entries.then(() => true),
        firstValueFrom(timer(50)).then(() => false),
      ]);
      assertEqual({ isFinished }, { isFinished: false });
      paused.next(false);
      assertEqualEntries(await entries, await getExpected());
    },
    'has an identity that depends only on its content, if it has one': async () => {
      const identity = await getIdentity(createSource());
      if (identity === undefined) return;
      assertEqual(await getIdentity(createSource()), identity);
      assertEqualEntries(await readEntries(createSource(), { identity }), await getExpected());
      if (createChangedSource && (await getIdentity(createChangedSource())) === identity)
        throw new Error('Expected different content to have a different identity');
    },
  });
}

/**
 * Checks a finite source against the contract of `defineSource`: records, resuming, column pushdown, backpressure
 * and identity.
 *
 * ```ts
 * await checkSourceContract(() => orders(), { expectedRows });  // rejects with every failure
 * checkSourceContract(() => orders(), { expectedRows, test }); // one test for each case
 * ```
 * @param createSource Called for each read, and must return a source over the same content each time.
 * @param options See {@link SourceContractOptions}.
 * @throws An `AggregateError` of the failures, without `options.test`.
 */
export function checkSourceContract(
  createSource: () => Source,
  options: SourceContractOptions & { readonly test?: undefined },
): Promise<void>;
export function checkSourceContract(createSource: () => Source, options: SourceContractOptions): void;
export function checkSourceContract(
  createSource: () => Source,
  options: SourceContractOptions,
): Promise<void> | void {
  checkArgument('checkSourceContract', 'createSource', createSource, functionValidator);
  checkOptions('checkSourceContract', options, {
    expectedRows: rowsValidator,
    createChangedSource: functionValidator,
    test: functionValidator,
  });
  checkArgument('checkSourceContract', 'expectedRows', options.expectedRows, rowsValidator);
  return runContract('source', createTests(createSource, options), options.test);
}
