import type { Mergeability, Retraction } from '../components/mergeability.ts';
import { TideError } from '../core/errors.ts';
import { objectValidator, checkArgument, checkOptions } from '../core/options.ts';
import { PARSE_VALIDATORS } from '../engine/execute.ts';
import type { OperatorCall, ParseOptions } from '../plan/parse-request.ts';
import {
  checkExpressionTypes,
  checkFields,
  getPlanHash,
  isLive,
  planRequest,
  type Plan,
} from '../plan/plan.ts';
import type { TideRequest } from '../plan/request-types.ts';
import type { Chunk } from '../plan/result-types.ts';

/** What `predict` reports about one group key or aggregate. */
export interface PredictedSlot {
  readonly stage: 'groupBy' | 'aggregate';
  /** The name of its column. */
  readonly name: string;
  readonly op: string;
  readonly mergeability: Mergeability;
  /** Its `operator` in `components` is null until the last chunk. */
  readonly bufferedComponents: boolean;
  readonly approximate: boolean;
  /** For an aggregate: how a table maintains it when a row is updated or deleted. */
  readonly retraction?: Retraction;
}

export interface RequestError {
  readonly code: string;
  readonly path: string;
  /** For a mistake in an expression: where that part begins, from 1. */
  readonly column?: number;
  readonly message: string;
}

/** The result of `predict`: the errors of an invalid request, or the execution properties of a valid one. */
export type Prediction =
  | { readonly valid: false; readonly errors: readonly RequestError[] }
  | {
      readonly valid: true;
      readonly errors: readonly [];
      /** The request in its canonical form. */
      readonly request: TideRequest;
      readonly requestHash: string;
      readonly kind: Chunk['kind'];
      /** The fields that it reads, and the columns that it returns, if those are known without reading. */
      readonly fields: readonly string[];
      readonly columns: readonly string[] | null;
      /** How many times the source is scanned. */
      readonly passes: number;
      /** Every chunk has the full result so far. If not, `reasons` lists what is delayed. */
      readonly streamable: boolean;
      readonly reasons: readonly string[];
      readonly slots: readonly PredictedSlot[];
    };

function getBlockingReasons(plan: Plan): string[] {
  const formatCall = ({ name, params }: OperatorCall<unknown>): string => `"${name}" (${params.op})`;
  return [
    ...plan.attributes
      .filter(({ definition }) => definition.statistic)
      .map((call) => `${formatCall(call)} needs a statistic first, so rows come only in the last pass.`),
    ...plan.groupers
      .filter((call) => !isLive(call))
      .map((call) => `${formatCall(call)} needs all input, so rows come only at the end.`),
    ...plan.aggregates
      .filter((call) => !isLive(call))
      .map((call) => `${formatCall(call)} needs all input, so its column comes only at the end.`),
    ...plan.overlays
      .filter(({ definition }) => plan.chunkKind === 'append' && definition.scope === 'all')
      .map((call) => `${formatCall(call)} needs all rows.`),
    ...(plan.isBlocking && plan.chunkKind === 'append'
      ? ['Rows are held for the sort or an overlay, so they come only at the end.']
      : []),
  ];
}

function describePlan(plan: Plan): Prediction {
  const reasons = getBlockingReasons(plan);
  const describeCalls = (
    stage: PredictedSlot['stage'],
    slots: Plan['groupers'] | Plan['aggregates'],
  ): PredictedSlot[] =>
    slots.map((call) => ({
      stage,
      name: call.name,
      op: call.params.op,
      mergeability: call.definition.mergeability,
      bufferedComponents: !isLive(call),
      approximate: 'approximate' in call.definition,
      ...('accumulator' in call.definition && { retraction: call.definition.accumulator.retraction }),
    }));
  return {
    valid: true,
    errors: [],
    request: plan.canonical,
    requestHash: getPlanHash(plan),
    kind: plan.chunkKind,
    fields: [...plan.fields.keys()],
    columns: plan.columns ?? null,
    passes: plan.buffers ? 1 : plan.passes,
    streamable: reasons.length === 0,
    reasons,
    slots: [...describeCalls('groupBy', plan.groupers), ...describeCalls('aggregate', plan.aggregates)],
  };
}

/**
 * Reports whether a request is valid, what it costs and what it can emit early. It reads no rows.
 *
 * ```ts
 * predict({ aggregate: { p50: { op: 'median', field: 'ms' } } }, ['ms']); // { valid: true, passes: 1, streamable: false, … }
 * ```
 *
 * @param request Any value. An invalid request is reported in `errors`, and not thrown.
 * @param schema The input's column names, as a list or as the keys of an object. Without it, field names are not checked.
 *   The values `'number'`, `'date'`, `'text'` (or `'string'`) and `'boolean'` are types, against which expressions are checked.
 * @param options `components` and `limits`.
 * @throws `INVALID_OPTION` for an invalid `schema` or option.
 */
export function predict(
  request: unknown,
  schema?: readonly string[] | object,
  options: ParseOptions = {},
): Prediction {
  checkOptions('predict', options, PARSE_VALIDATORS);
  if (schema !== undefined) checkArgument('predict', 'the schema', schema, objectValidator);
  try {
    const plan = planRequest(request, options);
    if (schema) checkFields(plan, Array.isArray(schema) ? schema.map(String) : Object.keys(schema));
    if (schema && !Array.isArray(schema)) checkExpressionTypes(plan, schema);
    return describePlan(plan);
  } catch (error) {
    if (!(error instanceof TideError) || error.code === 'INVALID_OPTION') throw error;
    const { path, column } = error.details as { path: string; column?: number };
    return {
      valid: false,
      errors: [{ code: error.code, path, ...(column && { column }), message: error.message }],
    };
  }
}
