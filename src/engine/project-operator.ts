import type { FixedAccumulator } from '../components/accumulators/fixed-accumulator.ts';
import type { BatchView } from '../components/batch-view.ts';
import { getZeroGroupIds } from '../components/scratch-pool.ts';
import type { TimeZone } from '../components/time-zone.ts';
import { TideError } from '../core/errors.ts';
import { Compiler, type Evaluator } from '../plan/expressions/compile.ts';
import type { Plan } from '../plan/plan.ts';

/** By attribute name: an accumulator over all rows, as group 0. */
type Statistics = Map<string, FixedAccumulator>;

export function createPassMismatchError(difference: string): TideError {
  return new TideError(
    'SOURCE_CHANGED',
    `The source changed between passes: ${difference}. Run the request again on a source that does not change.`,
  );
}

/** Adds the `attributes` to a batch as columns, and collects in each pass the statistics that the next one needs. */
export class ProjectOperator {
  readonly #plan: Plan;
  readonly #formulas = new Map<string, Evaluator>();
  #previousStatistics: Statistics = new Map();
  #currentStatistics: Statistics = new Map();
  #pass = 0;

  constructor(plan: Plan, zone: TimeZone) {
    this.#plan = plan;
    for (const { name, path, expression } of plan.attributes)
      if (expression)
        this.#formulas.set(name, new Compiler(plan, [...path, 'expression'], zone).compileValue(expression));
    this.beginPass(0);
  }

  get bufferedValueCount(): number {
    let count = 0;
    for (const accumulator of this.#currentStatistics.values()) count += accumulator.bufferedValueCount;
    return count;
  }

  getByteLength(): number {
    let byteLength = 0;
    for (const statistics of [this.#previousStatistics, this.#currentStatistics])
      for (const accumulator of statistics.values()) byteLength += accumulator.getByteLength();
    return byteLength;
  }

  /** Known statistics are collected again, so that `checkStatistics` can verify that the rows are the same. */
  beginPass(pass: number): void {
    this.#pass = pass;
    this.#previousStatistics = pass === 0 ? new Map() : this.#currentStatistics;
    this.#currentStatistics = this.#createStatistics(pass + 1);
  }

  checkStatistics(): void {
    for (const [name, accumulator] of this.#previousStatistics) {
      if (!accumulator.equals(this.#currentStatistics.get(name)!))
        throw createPassMismatchError(`the input values of "${name}" differ`);
    }
  }

  /** Returns `batch`, with a column for each attribute that is known in this pass. */
  apply(batch: BatchView): BatchView {
    for (const { name, definition, params, pass } of this.#plan.attributes) {
      this.#currentStatistics.get(name)?.update(batch, getZeroGroupIds(batch.rowCount));
      if (pass > this.#pass) continue;
      const column = this.#formulas.get(name)?.(batch) ?? {
        type: 'float64',
        values: definition.compute!(batch, params, this.#previousStatistics.get(name)!),
      };
      batch.setColumn(name, column);
    }
    return batch;
  }

  serialize(): unknown {
    return [this.#previousStatistics, this.#currentStatistics].map((statistics) =>
      Object.fromEntries([...statistics].map(([name, accumulator]) => [name, accumulator.serialize()])),
    );
  }

  deserialize(saved: unknown, pass: number): void {
    this.beginPass(pass);
    this.#previousStatistics = this.#createStatistics(pass);
    [this.#previousStatistics, this.#currentStatistics].forEach((statistics, index) => {
      for (const [name, accumulator] of statistics)
        accumulator.deserialize((saved as Record<string, unknown>[])[index]![name]);
    });
  }

  /** Creates empty statistics for the attributes that are known by `lastPass`. */
  #createStatistics(lastPass: number): Statistics {
    const statistics: Statistics = new Map();
    for (const { name, definition, params, pass } of this.#plan.attributes) {
      if (!definition.statistic || pass > lastPass) continue;
      statistics.set(name, new definition.statistic(params));
      statistics.get(name)!.resize(1);
    }
    return statistics;
  }
}
