import type { Observable } from 'rxjs';
import {
  checkArgument,
  countValidator,
  durationValidator,
  functionValidator,
  type Validator,
} from '../core/options.ts';
import type { Page } from '../core/page.ts';
import { CallScope } from './call-scope.ts';
import type { ReduceOptions, ReduceResult, TakeOptions, TakeResult, WithCursor } from './calls.ts';
import {
  preparePipeline,
  type Callable,
  type PipelineStep,
  type PipelineTerminal,
  type PredicateFunction,
} from './pipeline-runner.ts';
import type { ReadOptions } from './start.ts';

type Predicate = PredicateFunction | string;

/** The options of a terminal method. `until` may be an expression, which sees the record. */
export type PipelineOptions<Options extends { readonly until?: unknown }> = Omit<Options, 'until'> & {
  readonly until?: Options['until'] | string;
};

const predicateValidator: Validator = [
  'a function or an expression',
  (value) => typeof value === 'function' || typeof value === 'string',
];

/**
 * A chain of steps over a stream. A step returns a new pipeline and runs nothing. A terminal method runs it as one
 * call, and flushes the appenders that its functions use.
 *
 * ```ts
 * await tokens.pipeline().until('type == "end"').map(({ body }) => body.text).collect({ timeout: 60_000 });
 * ```
 */
export class StreamPipeline<T> {
  private readonly read: (options: ReadOptions) => Observable<Page<unknown>>;
  private readonly steps: readonly PipelineStep<Callable, Predicate>[];

  constructor(
    read: (options: ReadOptions) => Observable<Page<unknown>>,
    steps: readonly PipelineStep<Callable, Predicate>[] = [],
  ) {
    this.read = read;
    this.steps = steps;
  }

  /**
   * Passes only the values that match.
   * @param predicate A synchronous function, or an expression over the fields of a body.
   */
  filter<Narrow extends T>(predicate: (value: T) => value is Narrow): StreamPipeline<Narrow>;
  filter(predicate: ((value: T) => boolean) | string): StreamPipeline<T>;
  filter(predicate: ((value: T) => boolean) | string): StreamPipeline<T> {
    checkArgument('filter', 'predicate', predicate, predicateValidator);
    return this.addStep({ filter: predicate as Predicate });
  }

  /**
   * Transforms each value.
   * @param mapper A synchronous function.
   */
  map<Result>(mapper: (value: T) => Result): StreamPipeline<Result> {
    checkArgument('map', 'mapper', mapper, functionValidator);
    return this.addStep({ map: mapper as Callable });
  }

  /**
   * Stops with `Match` after passing the first match.
   * @param predicate A synchronous function, or an expression over the fields of a body.
   */
  until(predicate: ((value: T) => boolean) | string): StreamPipeline<T> {
    checkArgument('until', 'predicate', predicate, predicateValidator);
    return this.addStep({ until: predicate as Predicate });
  }

  /**
   * Stops with `MaxRecords`.
   * @param count The number of values to pass.
   */
  limit(count: number): StreamPipeline<T> {
    checkArgument('limit', 'count', count, countValidator);
    return this.addStep({ limit: count });
  }

  /**
   * Returns the values as `records`.
   * @param options As for `Stream.take`, with the same defaults. `timeout` is required.
   */
  records(options: PipelineOptions<TakeOptions<T>>): Promise<WithCursor<TakeResult<T>>> {
    return this.run('records', { kind: 'records' }, options);
  }

  /**
   * Returns the values as `value`.
   * @param options As for `Stream.take`, with the same defaults. `timeout` is required.
   */
  async collect(options: PipelineOptions<TakeOptions<T>>): Promise<ReduceResult<T[]>> {
    const { records, ...rest } = await this.run<WithCursor<TakeResult<T>>>(
      'collect',
      { kind: 'records' },
      options,
    );
    return { value: records, ...rest };
  }

  /**
   * Folds the values.
   * @param reducer A synchronous function that returns the next value.
   * @param seed The initial value.
   * @param options As for `Stream.reduce`, with the same defaults. `timeout` is required.
   */
  async reduce<Value>(
    reducer: (accumulator: Value, value: T) => Value,
    seed: Value,
    options: PipelineOptions<ReduceOptions<T, NoInfer<Value>>>,
  ): Promise<ReduceResult<Value>> {
    checkArgument('reduce', 'reducer', reducer, functionValidator);
    return this.run('reduce', { kind: 'reduce', add: reducer as Callable, seed }, options);
  }

  /**
   * Counts the values.
   * @param options As for `Stream.reduce`, with the same defaults. `timeout` is required.
   */
  count(options: PipelineOptions<ReduceOptions<T, number>>): Promise<ReduceResult<number>> {
    return this.run('count', { kind: 'count' }, options);
  }

  private addStep<Next>(step: PipelineStep<Callable, Predicate>): StreamPipeline<Next> {
    return new StreamPipeline(this.read, [...this.steps, step]);
  }

  private async run<Result>(
    functionName: string,
    end: PipelineTerminal<Callable, Predicate>,
    options: Omit<TakeOptions<unknown>, 'until'> & { readonly until?: unknown },
  ): Promise<Result> {
    checkArgument(functionName, 'timeout', options?.timeout, durationValidator);
    const { steps } = this;
    const until = options.until as Predicate | undefined;
    if (until !== undefined) checkArgument(functionName, 'until', until, predicateValidator);
    // The expression compiler is loaded on demand, so that a bundler keeps it out of a store's chunk.
    const hasExpression = [until, ...steps.flatMap(Object.values)].some((value) => typeof value === 'string');
    const compiler = hasExpression ? await import('./record-expression.ts') : undefined;
    const scope = new CallScope();
    let expressionError: unknown;
    const runPipeline = preparePipeline(
      { steps, end, until },
      {
        resolveFunction: (callback) => scope.bind(callback),
        resolvePredicate(predicate, isMapped, recordIndex) {
          if (typeof predicate !== 'string') return scope.bind(predicate);
          return compiler!.compileRecordExpression(
            predicate,
            isMapped,
            recordIndex,
            (error) => (expressionError = error),
          );
        },
      },
    );
    return runPipeline(this.read, options, scope).catch((error: unknown) => {
      throw expressionError ?? error;
    }) as Promise<Result>;
  }
}
