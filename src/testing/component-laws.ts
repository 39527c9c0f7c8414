import { randomInt, randomLcg } from 'd3-random';
import { lastValueFrom, of, tap, toArray } from 'rxjs';
import type { Component } from '../components/define-component.ts';
import { TideError } from '../core/errors.ts';
import { countValidator, objectValidator, checkOptions } from '../core/options.ts';
import type { Scalar } from '../core/schema.ts';
import { mergeStates } from '../requests/merge-states.ts';
import { isLive, planRequest } from '../plan/plan.ts';
import { processStream } from '../requests/process.ts';
import type { AggregateSpec, Row, TideRequest } from '../plan/request-types.ts';
import type { Chunk, RunState } from '../plan/result-types.ts';
import { fromRows } from '../sources/from-rows.ts';
import { aggregateWithRetraction } from './retraction.ts';

/** The options of `checkComponentLaws`. */
export interface LawOptions {
  /** The values to sample from. Default: small integers and quarters, or short strings for `input: 'key'`. */
  readonly values?: readonly Scalar[] | undefined;
  /** The `options` that the request passes to the component. */
  readonly options?: unknown;
  /** The number of random inputs. Default: 50. */
  readonly runs?: number | undefined;
  /** The seed of the random inputs. Default: 1. */
  readonly seed?: number | undefined;
  /** The relative difference that merging may introduce. Default: 1e-9. */
  readonly tolerance?: number | undefined;
}

function isClose(actual: unknown, expected: unknown, tolerance: number): boolean {
  if (typeof actual === 'number' && typeof expected === 'number') {
    return (
      Object.is(actual, expected) ||
      Math.abs(actual - expected) <= tolerance * Math.max(Math.abs(actual), Math.abs(expected), 1)
    );
  }
  if (typeof actual !== 'object' || typeof expected !== 'object' || !actual || !expected)
    return actual === expected;
  const [left, right] = [actual, expected].map((value) =>
    Symbol.iterator in value ? [...(value as Iterable<unknown>)] : value,
  ) as [Row, Row];
  return Object.keys({ ...left, ...right }).every((key) => isClose(left[key], right[key], tolerance));
}

/**
 * Runs an aggregator over random inputs, through the real engine, and checks the laws of its mergeability class.
 *
 * ```ts
 * it('keeps the laws', () => checkComponentLaws(product));
 * ```
 *
 * @param component A result of `defineComponent`, or a built-in aggregate as it is written in a request.
 * @param options See `LawOptions` for the defaults.
 * @throws `BROKEN_LAW`, with `details.law` and the input in `details.rows`.
 */
export async function checkComponentLaws(
  component: Component | AggregateSpec,
  options: LawOptions = {},
): Promise<void> {
  const numberValidator = ['a number', Number.isFinite] as const;
  checkOptions('checkComponentLaws', options, {
    values: objectValidator,
    options: ['JSON', () => true],
    runs: countValidator,
    seed: numberValidator,
    tolerance: numberValidator,
  });
  const customComponent = 'aggregator' in component ? component : undefined;
  const spec = (
    customComponent ? { op: customComponent.name, field: 'value', options: options.options } : component
  ) as AggregateSpec & { field?: string; by?: string };
  const numbers = Array.from({ length: 25 }, (_, index) => (index - 8) * (index % 3 === 0 ? 0.25 : 1));
  const {
    runs = 50,
    seed = 1,
    tolerance = 1e-9,
    values = customComponent?.input === 'key' ? ['a', 'b', 'c', 'é', 1, 2] : numbers,
  } = options;
  const request: TideRequest<Component> = { groupBy: ['group'], aggregate: { value: spec } };
  const settings = { components: customComponent && [customComponent], state: true };
  const plan = planRequest(request, settings);
  const isLiveAggregate = isLive(plan.aggregates[0]!);
  const random = randomInt.source(randomLcg(seed));
  const sampleValue = (): Scalar => (random(8)() === 0 ? null : (values[random(values.length)()] as Scalar));

  const collectChunks = (
    rows: readonly Row[],
    pageSize: number,
    resume?: RunState,
    onChunk?: (chunk: Chunk) => void,
  ): Promise<Chunk[]> =>
    lastValueFrom(
      fromRows(rows, { pageSize }).pipe(
        processStream(request, { ...settings, every: 0, resume }),
        tap(onChunk),
        toArray(),
      ),
    );
  const getLastChunk = async (rows: readonly Row[], resume?: RunState): Promise<Chunk> =>
    (await collectChunks(rows, Infinity, resume)).at(-1)!;
  const mergeChunks = (...parts: Chunk[]): Promise<Chunk> =>
    lastValueFrom(
      mergeStates(
        request,
        parts.map((part) => of(part)),
        settings,
      ),
    );

  for (let run = 0; run < runs; run++) {
    const rows = Array.from({ length: random(Math.min(run, 30) + 1)() }, (): Row => ({
      [spec.by ?? 'by']: sampleValue(),
      [spec.field ?? 'value']: sampleValue(),
      group: random(2)(),
    }));
    const checkLaw = (law: string, actual: unknown, expected: unknown, allowedError = 0): void => {
      if (isClose(actual, expected, allowedError)) return;
      const input = rows.map((row) => row[spec.field ?? 'value']);
      const message = `"${spec.op}" breaks a law: ${law}. Over ${JSON.stringify(input)} it returned ${JSON.stringify(actual)}, not ${JSON.stringify(expected)}.`;
      throw new TideError('BROKEN_LAW', message, { law, rows });
    };

    const singleRun = await getLastChunk(rows);
    const copies: unknown[] = [];
    const chunks = await collectChunks(rows, random(1, 6)(), undefined, (chunk) =>
      copies.push(structuredClone(chunk)),
    );
    checkLaw('page size changes nothing', chunks.at(-1)!.rows, singleRun.rows);
    checkLaw('what was emitted never changes', chunks, copies);

    const checkpointChunk = chunks[random(chunks.length)()]!;
    if (isLiveAggregate)
      checkLaw(
        'a running value is true of the rows so far',
        checkpointChunk.rows,
        (await getLastChunk(rows.slice(0, checkpointChunk.lastOffset + 1))).rows,
      );
    checkLaw(
      'a run resumes from its state as JSON',
      (await getLastChunk(rows, JSON.parse(JSON.stringify(checkpointChunk.state)) as RunState)).rows,
      singleRun.rows,
    );

    const [first, second] = [random(rows.length + 1)(), random(rows.length + 1)()].sort(
      (left, right) => left - right,
    );
    const [left, middle, right] = await Promise.all([
      getLastChunk(rows.slice(0, first)),
      getLastChunk(rows.slice(first, second)),
      getLastChunk(rows.slice(second)),
    ]);
    checkLaw(
      'merging parts equals one run',
      (await mergeChunks(left, middle, right)).rows,
      singleRun.rows,
      tolerance,
    );
    checkLaw(
      'merging is associative',
      (await mergeChunks(left, await mergeChunks(middle, right))).rows,
      singleRun.rows,
      tolerance,
    );
    checkLaw(
      'merging an empty state changes nothing',
      (await mergeChunks(await getLastChunk([]), singleRun, await getLastChunk([]))).rows,
      singleRun.rows,
      tolerance,
    );

    const remainingRows = rows.filter(() => random(2)() === 0);
    checkLaw(
      'retracting rows equals a run without them',
      aggregateWithRetraction(plan, rows, remainingRows),
      (await getLastChunk(remainingRows)).rows.map((row) => row[plan.aggregates[0]!.name]),
      tolerance,
    );
  }
}
