import type { Draft } from 'immer';
import * as v from 'valibot';
import { TideError } from '../core/errors.ts';
import {
  checkArgument,
  checkOptions,
  createEnumValidator,
  functionValidator,
  stringValidator,
} from '../core/options.ts';
import type { Scalar } from '../core/schema.ts';
import type { AccumulatorParams } from './accumulators/accumulator.ts';
import { CustomAccumulator, type CustomFunctions } from './accumulators/custom-accumulator.ts';
import { ONE_FIELD, type Aggregator } from './aggregators/aggregator.ts';
import type { Attribute } from './attribute.ts';
import type { Mergeability } from './mergeability.ts';

type InputValue<Input> = Input extends 'key' ? NonNullable<Scalar> : number;

/** The argument of `defineComponent`: an aggregator as a set of pure functions over a state. */
export interface ComponentDefinition<Name, Class, State, Result, Input, Options> {
  /** The `op` that requests use. */
  readonly name: Name;
  /** Increase it when the state or the result changes: it is part of cache keys and saved states. */
  readonly version: number;
  /** Whether the state is bounded, and whether a value can be emitted before the last row. */
  readonly mergeability: Class;
  /** `'number'` (the default) reads the field as `sum` does, and `'key'` as `mode` does. Nulls are skipped. */
  readonly input?: Input;
  /** Returns the state of an empty group. `options` is the JSON value that the request provides under that key. */
  readonly init: (options: Options) => State;
  /** Returns the next state. Provide this or `mutate`. */
  readonly add?: (state: State, value: InputValue<Input>) => State;
  /** Modifies an immer draft of the state. */
  readonly mutate?: (draft: Draft<State>, value: InputValue<Input>) => unknown;
  /**
   * Removes a value that was added, when a row of a table is updated or deleted. Beside `add` it returns the next
   * state, and beside `mutate` it modifies a draft. Without it, a table recomputes the group.
   */
  readonly retract?: (state: State, value: InputValue<Input>) => unknown;
  /** Returns the state of two consecutive parts of the input. */
  readonly merge: (left: State, right: State) => State;
  /** Returns the aggregate value of a state. */
  readonly result: (state: State, options: Options) => Result;
  /**
   * Makes the component a two-pass attribute too, as `zscore` is. The first pass computes `result` over all rows,
   * and the second calls this for each value that is not null.
   */
  readonly derive?: (value: InputValue<Input>, result: Result, options: Options) => number | null;
  /** Converts a state that is not plain JSON, such as a Set or an instance of a class, to JSON. */
  readonly save?: (state: State) => unknown;
  /** The inverse of `save`. */
  readonly load?: (saved: never) => State;
}

/** A custom aggregator, to pass as `options.components`. */
export interface Component<
  Name extends string = string,
  Class extends Mergeability = Mergeability,
  Result = unknown,
> {
  readonly name: Name;
  readonly version: number;
  readonly input: 'number' | 'key';
  /** @internal */
  readonly aggregator: Aggregator<typeof PARAMS, Result, Class>;
  /** @internal Present if the definition has `derive`. */
  readonly attribute?: Attribute | undefined;
}

const PARAMS = { ...ONE_FIELD, options: v.optional(v.unknown()) };

/**
 * Defines a custom aggregator. Test it with `checkComponentLaws`.
 *
 * ```ts
 * const product = defineComponent({
 *   name: 'product', version: 1, mergeability: 'mergeable',
 *   init: () => 1, add: (state, value) => state * value, merge: (left, right) => left * right, result: (state) => state,
 * });
 * ```
 *
 * @param definition The name, version, mergeability class and functions of the aggregator.
 * @returns A component to pass in the option `components`.
 * @throws `INVALID_OPTION` if a required member is missing, or a member is unknown or has the wrong type.
 */
export function defineComponent<
  const Name extends string,
  Class extends Mergeability,
  State,
  Result,
  Input extends 'number' | 'key' = 'number',
  Options = unknown,
>(
  definition: ComponentDefinition<Name, Class, State, Result, Input, Options>,
): Component<Name, Class, Result> {
  const functions = { ...definition } as CustomFunctions;
  const required = {
    name: stringValidator,
    version: ['an integer', Number.isSafeInteger],
    mergeability: createEnumValidator('mergeable', 'partial', 'none'),
    init: functionValidator,
    merge: functionValidator,
    result: functionValidator,
  } as const;
  const optional = {
    input: createEnumValidator('number', 'key'),
    add: functionValidator,
    mutate: functionValidator,
    retract: functionValidator,
    derive: functionValidator,
    save: functionValidator,
    load: functionValidator,
  };
  checkOptions('defineComponent', functions, { ...required, ...optional });
  for (const [key, validator] of Object.entries(required))
    checkArgument('defineComponent', key, Reflect.get(functions, key), validator);
  if (!functions.add === !functions.mutate || !functions.save !== !functions.load) {
    throw new TideError(
      'INVALID_OPTION',
      'defineComponent: provide exactly one of add and mutate, and both or neither of save and load.',
    );
  }

  const { name, version, mergeability, input = 'number' } = definition;
  const aggregator: Aggregator<typeof PARAMS, Result, Class, CustomAccumulator> = {
    mergeability,
    params: PARAMS,
    accumulator: class extends CustomAccumulator {
      static readonly id = `${name}@${version}`;
      static readonly retraction = functions.retract ? 'inverse' : 'recompute';
      constructor(params: AccumulatorParams) {
        super(functions, params);
      }
    },
    getValue: (accumulator, groupId) => accumulator.getResult(groupId) as Result,
  };
  const attribute: Attribute<typeof PARAMS, CustomAccumulator> | undefined = functions.derive && {
    params: PARAMS,
    statistic: aggregator.accumulator,
    compute: (batch, _params, statistic) => statistic.deriveValues(batch),
  };
  return { name, version, input, aggregator, attribute };
}
