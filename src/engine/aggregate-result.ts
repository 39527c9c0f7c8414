import { TimeZone } from '../components/time-zone.ts';
import type { Scalar } from '../core/schema.ts';
import type { Row } from '../plan/request-types.ts';
import { isLive, type Plan } from '../plan/plan.ts';
import { computeComponents } from './aggregate-components.ts';
import type { Aggregation } from './aggregation.ts';
import { FilledGroups, hasFill, type WindowBounds } from './filled-groups.ts';
import type { GroupIndex } from './group-index.ts';
import { createRows, isSameRow, type OutputColumn } from './output-columns.ts';
import { roundValue, type OperatorOutput } from './plan-operator.ts';
import { createIds } from './sort.ts';
import { SortedResult, type ResultRows } from './sorted-result.ts';
import { forEachIndex, type Task } from './task.ts';

/** Maintains the result of an aggregation, with a row for each group, and returns its changes. */
export class AggregateResult {
  readonly #result: SortedResult;
  #aggregation: Aggregation | undefined;
  /** Defined for a request with `fill`. The ids of result rows are then its ids. */
  #filled: FilledGroups | undefined;
  readonly #zone: TimeZone;
  /** Everything other than a group's own state that decides its row. */
  #version = '';
  readonly #plan: Plan;
  /** With this column, a group that has received a row is sure to have another result row. */
  readonly #hasRowCountColumn: boolean;

  /** Unless `needsOrder` is true, a request without a limit skips sorting, and its deltas have only the upserts. */
  constructor(plan: Plan, needsOrder: boolean) {
    this.#plan = plan;
    this.#zone = new TimeZone(plan.timeZone);
    this.#result = new SortedResult(plan, needsOrder);
    this.#hasRowCountColumn = plan.aggregates.some(
      ({ name, params }) =>
        params.op === 'count' && params.field === undefined && plan.columns!.includes(name),
    );
  }

  /** Returns the rows of the last flush. */
  getRows(): Row[] {
    return this.#result.getRows();
  }

  /** A window or a merge of shards passes a new aggregation each time. Its groups are matched to the rows by key. */
  *flush(source: Aggregation, isFinal: boolean, bounds?: WindowBounds): Task<OperatorOutput> {
    const plan = this.#plan;
    const dirtyIds = source.drainDirtyIds();
    const aggregation = isFinal ? yield* source.finalize() : source;
    const components = plan.output.components
      ? yield* computeComponents(plan, source, dirtyIds, isFinal ? aggregation : undefined)
      : undefined;
    const typeMismatches = [];
    let version = isFinal || plan.aggregates.every(isLive) ? 'all' : 'live';
    for (const accumulator of source.accumulators) {
      const mismatches = accumulator.getTypeMismatches?.();
      if (mismatches) typeMismatches.push(mismatches);
      version += accumulator.valueType ?? '';
    }
    if (!isFinal && plan.rowCountAccumulatorIndex !== undefined)
      return { delta: { edits: [] }, components, typeMismatches };

    const isSameSource = aggregation === this.#aggregation && version === this.#version;
    const dirtyRowIds = isSameSource && this.#filled ? this.#filled.update(dirtyIds) : dirtyIds;
    const isRebound = !isSameSource || !dirtyRowIds;
    if (isRebound) yield* this.#bind(aggregation, isFinal, bounds);
    this.#version = version;
    // The last flush of a run checks every row, so that a subscriber's edit of an earlier one is not in the result.
    const checksAll = isRebound || (isFinal && aggregation.isAppendOnly);
    const { delta, view } = yield* this.#result.flush(
      checksAll ? createIds((this.#filled ?? aggregation).groups.size) : dirtyRowIds,
      !checksAll && aggregation.isAppendOnly && this.#hasRowCountColumn,
    );
    return { delta, components, typeMismatches, view };
  }

  *#bind(aggregation: Aggregation, isFinal: boolean, bounds: WindowBounds | undefined): Task {
    const plan = this.#plan;
    // If a limit is exceeded, the next flush must bind again.
    this.#version = '';
    const previous = this.#filled ?? this.#aggregation;
    const filled = hasFill(plan) ? new FilledGroups(plan, aggregation, this.#zone) : undefined;
    if (filled) yield* filled.build(bounds);
    const { groups } = filled ?? aggregation;
    this.#filled = filled;
    this.#aggregation = aggregation;
    const rows = createGroupRows(
      plan,
      aggregation,
      isFinal ? plan.aggregates : plan.aggregates.filter(isLive),
      this.#zone,
      filled,
    );
    if (!previous || previous.groups === groups) return yield* this.#result.bind(rows);
    const idsByKeys = new Map<string, number>();
    yield* forEachIndex(groups.size, (id) => idsByKeys.set(groups.serializeKeys(id), id));
    yield* this.#result.bind(rows, (id) => idsByKeys.get(previous.groups.serializeKeys(id)));
  }
}

function createPositionReader(
  plan: Plan,
  groups: GroupIndex,
  level: number,
  zone: TimeZone,
): (id: number) => Scalar {
  const { definition, params } = plan.groupers[level]!;
  return (id) => {
    const key = groups.getKey(id, level);
    return key !== null && definition.getPosition ? definition.getPosition(key as number, params, zone) : key;
  };
}

function createGroupRows(
  plan: Plan,
  aggregation: Aggregation,
  aggregates: Plan['aggregates'],
  zone: TimeZone,
  filled: FilledGroups | undefined,
): ResultRows {
  const { groups } = filled ?? aggregation;
  const { accumulators } = aggregation;
  const readers = new Map<string, OutputColumn['read']>();
  for (const [level, { name, definition, params }] of plan.groupers.entries()) {
    readers.set(name, (id) => {
      const key = groups.getKey(id, level);
      return key !== null && definition.getLabel ? definition.getLabel(key as number, params, zone) : key;
    });
  }
  for (const { name, definition, params, accumulatorIndex } of aggregates) {
    const accumulator = accumulators[accumulatorIndex]!;
    const read = (id: number): unknown => definition.getValue(accumulator, id, params);
    if (filled) {
      const { type, params: accumulatorParams } = plan.accumulators[accumulatorIndex]!;
      const empty = new type(accumulatorParams);
      empty.resize(1);
      const { sourceIds } = filled;
      readers.set(name, (id) =>
        sourceIds[id]! < 0 ? definition.getValue(empty, 0, params) : read(sourceIds[id]!),
      );
    } else readers.set(name, read);
  }
  const { precision } = plan.output;
  const columns = plan.columns!.flatMap((name): OutputColumn[] => {
    const read = readers.get(name);
    const isRounded =
      precision !== undefined && aggregates.some((call) => call.name === name && !call.definition.exact);
    return read ? [{ name, read: isRounded ? (id) => roundValue(read(id), precision) : read }] : [];
  });
  const tieBreakers = plan.groupers.map((_, level) => createPositionReader(plan, groups, level, zone));
  return {
    getIdCount: () => groups.size,
    exists: (id) => filled !== undefined || aggregation.hasGroup(id),
    // An aggregate of class `none` sorts as null until the final flush.
    getReader: (name) => readers.get(name) ?? (() => null),
    // The labels of a repeated hour do not sort in order of time.
    getSortReader: (name) =>
      tieBreakers[plan.groupers.findIndex((call) => call.name === name && 'getPosition' in call.definition)],
    tieBreakers,
    createRows: (ids, start, end) => createRows(columns, ids, start, end),
    isSameRow: (previousRow, row) => isSameRow(columns, previousRow, row),
  };
}
