import type { Accumulator } from '../components/accumulators/accumulator.ts';
import { toFiniteOrNull } from '../components/coercion.ts';
import { setField } from '../core/field-access.ts';
import { isLive, type Plan } from '../plan/plan.ts';
import type { AggregateComponent, Components } from '../plan/result-types.ts';
import type { Aggregation } from './aggregation.ts';
import type { Task } from './task.ts';

/** For an accumulator of class `none`: its number of values, in each group as of the last flush and in all. */
const valueCounts = /* @__PURE__ */ new WeakMap<Accumulator, { byGroup: number[]; total: number }>();

function countValues(accumulator: Accumulator, dirtyIds: Int32Array): number {
  const counts = valueCounts.getOrInsertComputed(accumulator, () => ({ byGroup: [], total: 0 }));
  for (const id of dirtyIds) {
    counts.total += accumulator.getCount(id) - (counts.byGroup[id] ?? 0);
    counts.byGroup[id] = accumulator.getCount(id);
  }
  return counts.total;
}

/**
 * Computes the `groups` and `aggregate` parts of `components`, at a cost that follows the dirty groups.
 *
 * @param finalized The result of `Aggregation.finalize` in the final flush, and otherwise undefined.
 */
export function* computeComponents(
  plan: Plan,
  aggregation: Aggregation,
  dirtyIds: Int32Array,
  finalized: Aggregation | undefined,
): Task<Pick<Components, 'groups' | 'aggregate'>> {
  const { rowCount, accumulators } = aggregation;
  const groups = plan.groupers.map((call, level) => ({
    mergeability: call.definition.mergeability,
    field: call.params.field!,
    label: call.name,
    totalN: rowCount,
    nNull: aggregation.groups.nullCounts[level]!,
    operator: finalized || isLive(call) ? { keys: (finalized ?? aggregation).getKeyCount(level) } : null,
  }));
  const totals = yield* aggregation.getTotals(finalized !== undefined);
  const aggregate: Record<string, AggregateComponent> = {};
  for (const call of plan.aggregates) {
    const { definition, params } = call;
    const total = totals[call.accumulatorIndex];
    const n = total?.getCount(0) ?? countValues(accumulators[call.accumulatorIndex]!, dirtyIds);
    let operator: Record<string, unknown> | null = null;
    if (total && (finalized || isLive(call))) {
      operator = { value: definition.getValue(total, 0, params) };
      for (const name in definition.statistics) {
        const statistic = definition.statistics[name]!(total, 0);
        operator[name] = typeof statistic === 'number' ? toFiniteOrNull(statistic) : statistic;
      }
    }
    setField(aggregate, call.name, {
      mergeability: definition.mergeability,
      n,
      nNull: rowCount - n,
      operator,
    });
  }
  return { groups, aggregate };
}
