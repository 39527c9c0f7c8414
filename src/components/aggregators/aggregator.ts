import * as v from 'valibot';
import type { Entries, SchemaOutput } from '../../core/schema.ts';
import type { Accumulator, AccumulatorType } from '../accumulators/accumulator.ts';
import type { Mergeability } from '../mergeability.ts';

/** Declared as a method, so that an aggregator of a specific accumulator is assignable to the general type. */
type StatisticReader<State> = { read(accumulator: State, groupId: number): unknown }['read'];

/**
 * An aggregator reads its value from an accumulator. Aggregators with the same accumulator type and fields share
 * one. To add an aggregator, add an entry to one of the tables in this directory, and its description to
 * `OPERATOR_SUMMARIES`.
 */
export interface Aggregator<
  Params extends Entries = Entries,
  Value = unknown,
  Class extends Mergeability = Mergeability,
  State extends Accumulator = Accumulator,
> {
  readonly mergeability: Class;
  readonly params: Params;
  readonly accumulator: AccumulatorType<State>;
  /** What `components` lists beside the value. The keys are public: they appear in results and the manifest. */
  readonly statistics?: Readonly<Record<string, StatisticReader<NoInfer<State>>>>;
  getValue(this: void, accumulator: State, groupId: number, params: SchemaOutput<Params>): Value;
  /** The value is a count or a key of the input, which `precision` does not round. */
  readonly exact?: true;
  /** The value is an estimate. */
  readonly approximate?: true;
  /** For class `none`: the mergeable aggregator to suggest where that class is not allowed. */
  readonly alternative?: string;
}

/** Returns a function that defines aggregators which have all but their value in common. */
export function createFamily<Params extends Entries, Class extends Mergeability, State extends Accumulator>(
  common: Omit<Aggregator<Params, unknown, Class, State>, 'getValue'>,
): <Value, OwnParams extends Entries = Params>(
  getValue: Aggregator<OwnParams, Value, Class, State>['getValue'],
  overrides?: Partial<Pick<Aggregator<OwnParams, Value, Class, State>, 'params' | 'statistics'>>,
) => Aggregator<OwnParams, Value, Class, State> {
  return (getValue, overrides) => ({ ...common, getValue, ...overrides }) as never;
}

export const ONE_FIELD = { field: v.string() };
export const TWO_FIELDS = { field: v.string(), by: v.string() };
