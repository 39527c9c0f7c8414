import { isDraftable } from 'immer';
import { stringify } from 'safe-stable-stringify';
import { estimateByteLength } from '../../core/byte-length.ts';
import { checkJson } from '../../core/canonical.ts';
import { formatValue, getErrorMessage, TideError } from '../../core/errors.ts';
import { getImmer } from '../../core/immer.ts';
import type { BatchView } from '../batch-view.ts';
import type { CellDescription } from '../cell-errors.ts';
import { createKeyMapper } from '../coercion.ts';
import type { AccumulatorParams } from './accumulator.ts';
import { ObjectAccumulator } from './object-accumulator.ts';

/** The functions of a `ComponentDefinition`, without their type parameters. */
export interface CustomFunctions {
  readonly name: string;
  readonly input?: 'number' | 'key';
  readonly init: (options: unknown) => unknown;
  readonly add?: (state: unknown, value: unknown) => unknown;
  readonly mutate?: (draft: unknown, value: unknown) => unknown;
  readonly retract?: (state: unknown, value: unknown) => unknown;
  readonly merge: (left: unknown, right: unknown) => unknown;
  readonly result: (state: unknown, options: unknown) => unknown;
  readonly derive?: (value: unknown, result: unknown, options: unknown) => unknown;
  readonly save?: (state: unknown) => unknown;
  readonly load?: (saved: unknown) => unknown;
}

/** The states are measured again when the number of values and groups has grown by this factor. */
const MEASURE_FACTOR = 1.25;

/** Runs the functions of a component from `defineComponent`. */
export class CustomAccumulator extends ObjectAccumulator<unknown> {
  readonly #readKeys = createKeyMapper(this.field, (key) => key);
  readonly #functions: CustomFunctions;
  /** The number of values and groups added so far, and its value when `stateByteLength` was measured. */
  #changeCount = 0;
  #measuredChangeCount = 0;
  #stateByteLength = 0;
  #finalResult: unknown;

  constructor(functions: CustomFunctions, params: AccumulatorParams) {
    super(params);
    this.#functions = functions;
  }

  /** Converts an exception or a promise from the function `functionName` into a `TideError`. */
  #callFunction<Result>(functionName: string, call: () => Result, getCell?: () => CellDescription): Result {
    let result: Result;
    const component = this.#functions.name;
    try {
      result = call();
    } catch (cause) {
      const { shown, details } = getCell?.() ?? {};
      const message = `Component "${component}" threw in ${functionName}: ${getErrorMessage(cause)}${shown ? ` (${shown})` : ''}`;
      throw new TideError('FUNCTION_THREW', message, { component, ...details }, { cause });
    }
    if (!(result instanceof Promise)) return result;
    result.catch(() => {});
    const message = `Component "${component}" returned a promise from ${functionName}. It must be synchronous.`;
    throw new TideError('ASYNC_FUNCTION', message, { component });
  }

  /** Calls `visit` for each value that is not null. */
  #forEachValue(
    functionName: string,
    batch: BatchView,
    visit: (row: number, value: unknown) => unknown,
  ): void {
    const { field } = this;
    const values =
      this.#functions.input === 'key'
        ? this.#readKeys(batch, batch.getColumn(field))
        : batch.getNumbers(field);
    let row = 0;
    const visitRows = (): unknown => {
      for (; row < batch.rowCount; row++) {
        const value = values[row];
        if (value === null || value !== value) continue;
        const result = visit(row, value);
        if (result instanceof Promise) return result;
      }
      return undefined;
    };
    this.#callFunction(functionName, visitRows, () => batch.describeCell(field, row, values[row]));
  }

  update(batch: BatchView, groupIds: Int32Array): void {
    this.#applyRows(this.#functions.add ? 'add' : 'mutate', batch, groupIds);
  }

  /** Only for a component that defines `retract`. */
  retract(batch: BatchView, groupIds: Int32Array): void {
    this.#applyRows('retract', batch, groupIds);
    // An emptied group starts from `init` again, which discards any rounding error.
    for (let row = 0; row < batch.rowCount; row++)
      if (this.getCount(groupIds[row]!) === 0) this.resetGroup(groupIds[row]!);
  }

  #applyRows(functionName: 'add' | 'mutate' | 'retract', batch: BatchView, groupIds: Int32Array): void {
    const { state: counts, states } = this;
    const apply = this.#functions[functionName]!;
    const forEachRow = (visit: (groupId: number, value: unknown) => unknown): void =>
      this.#forEachValue(functionName, batch, (row, value) => {
        counts[groupIds[row]!]! += functionName === 'retract' ? -1 : 1;
        return visit(groupIds[row]!, value);
      });
    this.#changeCount += batch.rowCount;
    if (this.#functions.add) return forEachRow((id, value) => (states[id] = apply(states[id], value)));
    // One `produce` per batch, over only the groups that have rows in it.
    const dirtyStates = new Map(Array.from(groupIds.subarray(0, batch.rowCount), (id) => [id, states[id]]));
    const nextStates = getImmer().produce(dirtyStates, (drafts) =>
      forEachRow((id, value) => apply(drafts.get(id), value)),
    );
    for (const [groupId, state] of nextStates) states[groupId] = state;
  }

  /** Returns `derive` of each value and the result of group 0, which must be final. NaN is null. */
  deriveValues(batch: BatchView): Float64Array {
    const result = (this.#finalResult ??= this.getResult(0));
    const output = batch.allocateFloat64().fill(NaN);
    this.#forEachValue('derive', batch, (row, value) => {
      const derived = this.#functions.derive!(value, result, this.params.options);
      if (Number.isFinite(derived)) output[row] = (derived as number) + 0;
      else if (derived !== null && typeof derived !== 'number' && !(derived instanceof Promise))
        throw new TypeError(`expected a number or null, got ${formatValue(derived)}`);
      return derived;
    });
    return output;
  }

  override equals(other: this): boolean {
    return super.equals(other) && stringify(this.getResult(0)) === stringify(other.getResult(0));
  }

  protected createState(): unknown {
    const { name, init, mutate } = this.#functions;
    const state = this.#callFunction('init', () => init(this.params.options));
    if (mutate && !isDraftable(state)) {
      const message = `Component "${name}" has mutate, so its state must be a plain object, array, Map or Set. Write add instead.`;
      throw new TideError('INVALID_OPTION', message, { component: name });
    }
    this.#changeCount++;
    // `init` may return the same object each time, and `add` may modify it.
    return isDraftable(state) ? this.#cloneState(state) : state;
  }

  #cloneState(state: unknown): unknown {
    const { save, load } = this.#functions;
    return save && load ? load(structuredClone(save(state))) : structuredClone(state);
  }

  override merge(source: this, groupMap: Int32Array): void {
    super.merge(source, groupMap);
    this.#changeCount += source.#changeCount;
  }

  protected mergeStates(target: unknown, source: unknown): unknown {
    return this.#callFunction('merge', () => this.#functions.merge(target, this.#cloneState(source)));
  }

  protected serializeState(state: unknown): unknown {
    const { name, save } = this.#functions;
    const saved = this.#callFunction('save', () => (save ? save(state) : state));
    checkJson(saved, `the state of "${name}"`);
    return structuredClone(saved);
  }

  protected deserializeState(saved: unknown): unknown {
    const clone: unknown = structuredClone(saved);
    return this.#functions.load ? this.#functions.load(clone) : clone;
  }

  getResult(groupId: number): unknown {
    const result = this.#callFunction('result', () =>
      this.#functions.result(this.states[groupId], this.params.options),
    );
    // An emitted value must never change, even if it is a part of the state.
    return typeof result === 'object' ? structuredClone(result) : (result ?? null);
  }

  override getByteLength(): number {
    if (this.#changeCount > this.#measuredChangeCount * MEASURE_FACTOR) {
      this.#measuredChangeCount = this.#changeCount;
      this.#stateByteLength = estimateByteLength(this.states);
    }
    return super.getByteLength() + this.#stateByteLength;
  }
}
