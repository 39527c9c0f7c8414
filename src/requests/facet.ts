import { catchError, defer, filter, map, type Observable } from 'rxjs';
import * as v from 'valibot';
import { formatValue, TideError } from '../core/errors.ts';
import type { AnyObservable } from '../core/observable.ts';
import { checkOptions } from '../core/options.ts';
import type { Input, StopReason } from '../core/page.ts';
import {
  parseObject,
  positive,
  createRequestError,
  integer,
  omitDefaults,
  omitEmpty,
  type SchemaOutput,
  type SchemaInput,
} from '../core/schema.ts';
import { FieldReader } from '../core/field-access.ts';
import { deriveResults } from '../core/source.ts';
import { PACED_VALIDATORS, RUN_VALIDATORS, type PacedOptions, type RunOptions } from '../engine/execute.ts';
import { materializeIndexedPatches } from '../engine/materializer.ts';
import { sumCounts, findTypeMismatches, createFacet, type Facet, type ValueCount } from './facet-summary.ts';
import { parseEntries, parseRequest, type ParseOptions } from '../plan/parse-request.ts';
import { planRequest, type Plan } from '../plan/plan.ts';
import {
  describeSourceArgument,
  getProgress,
  runToCompletion,
  streamPatches,
  type Running,
} from './run-plans.ts';
import type { FilterSpec, TideRequest } from '../plan/request-types.ts';
import type { Chunk, Issue } from '../plan/result-types.ts';
import { REQUEST_ENTRIES } from '../plan/schema.ts';
import type { Checked, ExpectedRequest } from '../plan/checked-request.ts';
import type { Facets } from './facet-types.ts';

const FIELD_ENTRIES = {
  field: v.string(),
  /** By default a numeric field is summarized, and any other has its values counted. */
  kind: v.optional(v.picklist(['values', 'numeric'])),
  /** The maximum number of values to list; 0 lists all. */
  top: v.optional(integer(0), 0),
  /** The maximum number of bins, which get a round width. It is ignored with `width`. */
  bins: v.optional(integer(2, 10_000), 20),
  width: v.optional(positive()),
};
export type FacetField = SchemaOutput<typeof FIELD_ENTRIES>;

/** The fields that `facet` summarizes, and the filters that apply. */
export interface FacetSpec extends Pick<TideRequest, 'where' | 'timeZone' | 'onInvalid'> {
  readonly fields: readonly (string | Readonly<SchemaInput<typeof FIELD_ENTRIES>>)[];
  /** Each field's counts leave out its own filters, as a filter panel needs. `where` applies to all. */
  readonly filters?: readonly FilterSpec[] | undefined;
}

/** A facet spec whose field names and keys are checked against records of type `T`. */
export type CheckedFacetSpec<Spec, T> = Checked<Spec, ExpectedRequest<Spec, T, never, FacetSpec>>;

/** The result of `facet`, with the summary of each field by name. */
export interface FacetResult<FieldFacets = Readonly<Record<string, Facet>>> {
  readonly facets: FieldFacets;
  /** Rows read, and rows that pass every filter. */
  readonly total: number;
  readonly filtered: number;
  readonly issues: readonly Issue[];
  readonly stop: StopReason;
  readonly lastOffset: number;
}

/** One emission of `facetStream`. Only the last has `stop`. */
export type FacetChunk<FieldFacets = Readonly<Record<string, Facet>>> = Running<FacetResult<FieldFacets>>;

/** Plans one request that counts the rows, then one for each field that counts its values. */
export function planFacets(
  input: unknown,
  options: ParseOptions,
): { fields: FacetField[]; plans: Plan[]; canonical: object } {
  const { where, filters, timeZone, onInvalid } = REQUEST_ENTRIES;
  const { fields: fieldSpecs, ...shared } = parseObject(
    [],
    { fields: v.array(v.unknown()), where, filters, timeZone, onInvalid },
    input,
  );
  const { canonical } = parseRequest(shared, options);
  const fields = parseEntries(['fields'], fieldSpecs, (path, field) =>
    parseObject(path, FIELD_ENTRIES, typeof field === 'string' ? { field } : field),
  );
  const duplicateIndex = fields.findIndex(
    ({ field }, index) => fields.findIndex((entry) => entry.field === field) < index,
  );
  if (duplicateIndex >= 0)
    throw createRequestError(['fields', duplicateIndex], 'this field is listed twice.');

  const aggregate = { count: { op: 'count' } };
  const plans = fields.map(({ field, kind, width }) => {
    const statistics = Object.fromEntries(['sum', 'min', 'max'].map((op) => [op, { op, field }]));
    const fieldReader = new FieldReader(field);
    const request = {
      ...shared,
      filters: (shared.filters as FilterSpec[] | undefined)?.filter(
        (filter) => !fieldReader.read({ [filter.field]: true }),
      ),
      // Bins of a known width are counted during the scan. Otherwise each value is counted, and binned at the end.
      groupBy: [
        { field, as: 'value', ...(width && kind !== 'values' ? { op: 'range', width } : { op: 'category' }) },
      ],
      // Over single values the sum only serves to report those that are not numbers, with their location.
      aggregate: {
        ...aggregate,
        ...(kind !== 'values' && (width ? statistics : kind && { sum: statistics.sum })),
      },
      return: { components: false },
    };
    const plan = planRequest(request, options);
    // A numeric summary needs no distinction between 2.5 and 2.50.
    return kind === 'values' ? plan : { ...plan, groupKeyFields: [] };
  });
  return {
    fields,
    plans: [planRequest({ ...shared, aggregate }, options), ...plans],
    canonical: omitEmpty({ ...canonical, fields: fields.map((field) => omitDefaults(FIELD_ENTRIES, field)) }),
  };
}

function rethrowWithFacetHint(error: unknown): never {
  if (!(error instanceof TideError) || error.code !== 'TOO_MANY_GROUPS') throw error;
  const { fields, limit } = error.details as { fields: string[]; limit: number };
  const message = `"${fields[0]}" has more than ${limit} different values. For numbers, give the field a width, which bins them during the scan. Or raise limits.groups.`;
  throw new TideError(error.code, message, error.details);
}

/** A non-numeric cell in a numeric field is an error, or an issue with `onInvalid: 'skip'`, as it is for `mean`. */
function checkTypeMismatches(
  { field, kind, width }: FacetField,
  counts: readonly ValueCount[],
  skipsInvalid: boolean,
): Issue | undefined {
  const mismatches = (kind ?? width) ? [] : findTypeMismatches(counts);
  if (mismatches.length === 0) return undefined;
  const text = String(mismatches[0]!.value);
  const message = `Field "${field}": ${formatValue(text)} is not a number.`;
  if (skipsInvalid) return { code: 'INVALID_VALUE', field, count: sumCounts(mismatches), message };
  const hint = `Fix the cell, give the field kind: 'values' to count each value, or set onInvalid: 'skip'.`;
  throw new TideError('INVALID_VALUE', message, { field, text, option: 'onInvalid' }, { hint });
}

function combineFacets(
  fields: readonly FacetField[],
  results: readonly Pick<Chunk, 'rows' | 'components' | 'issues' | 'stop' | 'lastOffset'>[],
  { onInvalid }: FacetSpec,
): Omit<FacetChunk, 'progress'> {
  const { components, stop, lastOffset } = results[0]!;
  const issues = results.flatMap((result) => result.issues);
  const facets = fields.map((field, index) => {
    const counts = results[index + 1]!.rows as unknown as ValueCount[];
    // Whether a field is numeric is known only at the end, so until then a mismatch is an issue.
    const issue = checkTypeMismatches(field, counts, onInvalid === 'skip' || !stop);
    if (issue) issues.push(issue);
    return [field.field, createFacet(issue ? { ...field, kind: 'numeric' } : field, counts, index)] as const;
  });
  issues.sort((left, right) => left.count - right.count);
  return {
    facets: Object.fromEntries(facets),
    ...components!.run,
    issues: [...new Map(issues.map((issue) => [`${issue.code} ${issue.field}`, issue])).values()],
    ...(stop && { stop }),
    lastOffset,
  };
}

/**
 * Emits each field's value counts, or its numeric summary and histogram, in one scan.
 *
 * ```ts
 * facet(csv(file), { fields: ['region', 'price'], filters: [{ op: 'include', field: 'region', values: ['CA'] }] });
 * ```
 *
 * @param source An Observable of pages or of single records.
 * @param spec The fields and the filters. An invalid one fails the Observable with `INVALID_REQUEST`.
 * @param options `cache`, `limits` and `scheduler`.
 * @throws `INVALID_OPTION` for an invalid `source` or option.
 */
export function facet<T, const Spec extends FacetSpec = FacetSpec>(
  source: AnyObservable<Input<T>>,
  spec: CheckedFacetSpec<Spec, T>,
  options: RunOptions = {},
): Observable<FacetResult<Facets<Spec, T>>> {
  checkOptions('facet', options, RUN_VALIDATORS);
  const descriptor = describeSourceArgument('facet', source);
  return defer(() => {
    const { fields, plans } = planFacets(spec, options);
    return runToCompletion(descriptor, plans, options).pipe(
      catchError(rethrowWithFacetHint),
      map((completed) =>
        combineFacets(
          fields,
          completed.map(({ result }) => result),
          spec as FacetSpec,
        ),
      ),
    ) as Observable<FacetResult<Facets<Spec, T>>>;
  });
}

/**
 * `facet` with running results, for a source that is long or never ends. The last one equals the result of `facet`.
 *
 * ```ts
 * facetStream(orders$, { fields: ['region', 'price'] }).subscribe(({ facets }) => drawFilterPanel(facets));
 * ```
 *
 * @param source An Observable of pages or of single records.
 * @param spec The fields and the filters. An invalid one fails the Observable with `INVALID_REQUEST`.
 * @param options `every` (16 ms), `cache`, `limits` and `scheduler`.
 * @throws `INVALID_OPTION` for an invalid `source` or option.
 */
export function facetStream<T, const Spec extends FacetSpec = FacetSpec>(
  source: AnyObservable<Input<T>>,
  spec: CheckedFacetSpec<Spec, T>,
  options: Omit<PacedOptions, 'state'> = {},
): Observable<FacetChunk<Facets<Spec, T>>> {
  checkOptions('facetStream', options, { ...RUN_VALIDATORS, every: PACED_VALIDATORS.every });
  const descriptor = describeSourceArgument('facetStream', source);
  return deriveResults(descriptor, (paused) =>
    defer(() => {
      const { fields, plans } = planFacets(spec, options);
      const chunks = plans.map((): Chunk | undefined => undefined);
      return streamPatches(descriptor, () => plans, options, paused).pipe(
        catchError(rethrowWithFacetHint),
        materializeIndexedPatches(),
        // The requests emit one after another. They are combined once all are at the same position.
        filter(({ index, chunk }) => {
          chunks[index] = chunk;
          return chunks.every(
            (other) =>
              other?.lastOffset === chunk.lastOffset &&
              other.stop === chunk.stop &&
              other.behind === chunk.behind,
          );
        }),
        map(({ chunk }) => ({
          ...combineFacets(fields, chunks as Chunk[], spec as FacetSpec),
          ...getProgress(chunk),
        })),
      );
    }),
  ) as Observable<FacetChunk<Facets<Spec, T>>>;
}
