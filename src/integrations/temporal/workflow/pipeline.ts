import { countValidator, checkArgument } from '../../../core/options.ts';
import type { ReadResult } from '../../../operators/scan.ts';
import type { TakeResult } from '../../../stores/index.ts';
import { runValidation } from './failures.ts';
import { toFunctionCall, toPredicate, type FunctionRef, type PredicateRef } from './functions.ts';
import type { Step, Target } from './protocol.ts';
import { read, type WorkflowFoldOptions, type WorkflowReadOptions } from './read.ts';

/**
 * A chain of steps over a stream. A step returns a new pipeline and runs nothing. A terminal method runs the
 * pipeline on the worker as one call.
 *
 * ```ts
 * await tokens.pipeline().until('kind == "end"').filter(fns.isText).map(fns.textOf).collect({ timeout: 60_000 });
 * ```
 */
export class Pipeline<T> {
  private readonly stream: Target;
  private readonly steps: readonly Step[];

  constructor(stream: Target, steps: readonly Step[] = []) {
    this.stream = stream;
    this.steps = steps;
  }

  /**
   * Passes only the values that match.
   * @param predicate A registered function or an expression.
   */
  filter<Narrow extends T>(predicate: FunctionRef<(record: T) => record is Narrow>): Pipeline<Narrow>;
  filter(predicate: PredicateRef<T>): Pipeline<T>;
  filter(predicate: PredicateRef<T>): Pipeline<T> {
    return this.addStep({ filter: toPredicate('filter', predicate) });
  }

  /**
   * Transforms each value.
   * @param mapper A registered function.
   */
  map<Result>(mapper: FunctionRef<(record: T) => Result>): Pipeline<Result> {
    return this.addStep({ map: toFunctionCall('map', mapper) });
  }

  /**
   * Stops with `Match` after passing the first match.
   * @param predicate A registered function or an expression.
   */
  until(predicate: PredicateRef<T>): Pipeline<T> {
    return this.addStep({ until: toPredicate('until', predicate) });
  }

  /**
   * Stops with `MaxRecords`.
   * @param count The number of values to pass.
   */
  limit(count: number): Pipeline<T> {
    runValidation(() => checkArgument('limit', 'the count', count, countValidator));
    return this.addStep({ limit: count === Infinity ? null : count });
  }

  /**
   * Returns the values as `records`, with the defaults of `take`.
   * @param options The start offset and the stop conditions. `timeout` is required.
   */
  records(options: WorkflowReadOptions<T>): Promise<TakeResult<T>> {
    return read('records', this.stream, this.steps, { kind: 'records' }, options);
  }

  /**
   * Returns the values as `value`, with the defaults of `take`.
   * @param options The start offset and the stop conditions. `timeout` is required.
   */
  async collect(options: WorkflowReadOptions<T>): Promise<ReadResult<T[]>> {
    const result = await read<TakeResult<T>>(
      'collect',
      this.stream,
      this.steps,
      { kind: 'records' },
      options,
    );
    const { records, ...rest } = result;
    return { value: records, ...rest };
  }

  /**
   * Folds the values. Only the result enters History.
   * @param reducer A registered function.
   * @param seed The initial value, which must be JSON.
   * @param options The start offset and the stop conditions. `timeout` is required.
   */
  async reduce<Value>(
    reducer: FunctionRef<(value: Value, record: T) => Value>,
    seed: NoInfer<Value>,
    options: WorkflowFoldOptions<T, NoInfer<Value>>,
  ): Promise<ReadResult<Value>> {
    return read(
      'reduce',
      this.stream,
      this.steps,
      { kind: 'reduce', add: toFunctionCall('reduce', reducer), seed },
      options,
    );
  }

  /**
   * Counts the values.
   * @param options The start offset and the stop conditions. `timeout` is required.
   */
  count(options: WorkflowFoldOptions<T, number>): Promise<ReadResult<number>> {
    return read('count', this.stream, this.steps, { kind: 'count' }, options);
  }

  private addStep<Next>(step: Step): Pipeline<Next> {
    return new Pipeline(this.stream, [...this.steps, step]);
  }
}
