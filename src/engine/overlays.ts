import { toNumber } from '../components/coercion.ts';
import { getGroupKey } from '../components/keys.ts';
import { computeOverlay, type Overlay, type OverlayResult } from '../plan/overlays.ts';
import type { OperatorCall } from '../plan/parse-request.ts';
import { isLive, type Plan } from '../plan/plan.ts';
import type { Result } from '../plan/result-types.ts';
import { roundValue, type ResultView } from './plan-operator.ts';
import { filterIds } from './row-order.ts';
import { createIds, sortIds } from './sort.ts';
import { collectItems, forEachIndex, type Task } from './task.ts';

/** Returns a column by row id, with NaN for anything but a number. */
export function readNumberColumn(view: ResultView, name: string): Task<number[]> {
  const read = view.getReader(name);
  return collectItems(view.rowCount, (id) => {
    const number = toNumber(getGroupKey(read(id)) ?? null);
    return typeof number === 'number' ? number : NaN;
  });
}

/** Returns a string for each row id that identifies its values in the columns of `groupers`. */
export function readGroupKeys(view: ResultView, groupers: Plan['groupers']): Task<string[]> {
  const readers = groupers.map(({ name }) => view.getReader(name));
  return collectItems(view.rowCount, (id) => JSON.stringify(readers.map((read) => read(id))));
}

/** Returns the ids of all rows in key order, which is the order of the result before `sort`. */
export function* sortByKeys({ rowCount, exists, keyColumns = [] }: ResultView): Task<Int32Array> {
  const ids = createIds(rowCount);
  return yield* sortIds(exists ? yield* filterIds(ids, exists) : ids, keyColumns);
}

/**
 * Partitions the rows into series: those that differ only in the grouper `along`, which by default is the last
 * date grouper, or else the last grouper. A row with a null there is in no series.
 */
function* partitionSeries(
  { groupers }: Plan,
  { definition, params }: OperatorCall<Overlay>,
  view: ResultView,
): Task<number[][]> {
  const ids = yield* sortByKeys(view);
  if (definition.scope !== 'series' || groupers.length === 0) return [Array.from(ids)];
  const axisName =
    params.along ?? (groupers.findLast((call) => call.params.op === 'date') ?? groupers.at(-1)!).name;
  const readAxis = view.getReader(axisName as string);
  const seriesKeys = yield* readGroupKeys(
    view,
    groupers.filter(({ name }) => name !== axisName),
  );
  const series = new Map<string, number[]>();
  yield* forEachIndex(ids.length, (index) => {
    const id = ids[index]!;
    if (readAxis(id) !== null) series.getOrInsertComputed(seriesKeys[id]!, () => []).push(id);
  });
  return [...series.values()];
}

/** Compares the overlay's column with `references`, both by row id, and returns the values for the visible rows. */
export function* evaluateOverlay(
  plan: Plan,
  { definition, params }: OperatorCall<Overlay>,
  { visibleIds }: ResultView,
  values: readonly number[],
  references: readonly number[],
): Task<OverlayResult> {
  // A difference of counts is a count, which `precision` does not round.
  const isExact =
    definition.relation === 'delta' &&
    plan.aggregates.some((call) => call.name === params.field && call.definition.exact);
  const precision = isExact ? undefined : plan.output.precision;
  const result = computeOverlay(definition, values, references);
  const getValue = (index: number): number | null =>
    roundValue(result.values[visibleIds[index]!], precision) as number | null;
  return { values: yield* collectItems(visibleIds.length, getValue), warnings: result.warnings };
}

/** Computes the overlays of a request, before its `sort` and `limit`. One on a column of class `none` needs `isFinal`. */
export function* computeOverlays(plan: Plan, view: ResultView, isFinal: boolean): Task<Result['overlays']> {
  const overlays: [string, OverlayResult][] = [];
  for (const call of plan.overlays) {
    if (
      !isFinal &&
      plan.aggregates.some((aggregate) => aggregate.name === call.params.field && !isLive(aggregate))
    )
      continue;
    const values = yield* readNumberColumn(view, call.params.field!);
    const references = new Array<number>(values.length).fill(NaN);
    for (const ids of yield* partitionSeries(plan, call, view)) {
      const seriesReferences = call.definition.getReferences!(
        yield* collectItems(ids.length, (index) => values[ids[index]!]!),
        call.params,
      );
      yield* forEachIndex(ids.length, (index) => (references[ids[index]!] = seriesReferences[index]!));
    }
    overlays.push([call.name, yield* evaluateOverlay(plan, call, view, values, references)]);
  }
  return Object.fromEntries(overlays);
}
