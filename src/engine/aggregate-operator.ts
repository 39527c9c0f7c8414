import type { Accumulator } from '../components/accumulators/accumulator.ts';
import type { Plan } from '../plan/plan.ts';
import type { AggregateResult } from './aggregate-result.ts';
import { Aggregation } from './aggregation.ts';
import type { OperatorOutput, PlanOperator } from './plan-operator.ts';
import type { Task } from './task.ts';

/** Aggregates all rows. */
export class AggregateOperator extends Aggregation implements PlanOperator {
  readonly #result: AggregateResult;

  constructor(plan: Plan, result: AggregateResult, accumulators?: Accumulator[]) {
    super(plan, undefined, accumulators);
    this.#result = result;
  }

  flush(isFinal: boolean): Task<OperatorOutput> {
    return this.#result.flush(this, isFinal);
  }
}
