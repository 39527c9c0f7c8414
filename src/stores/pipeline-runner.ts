import type { Observable } from 'rxjs';
import type { Page } from '../core/page.ts';
import { filterRecords } from '../operators/filter-records.ts';
import type { StepOperator } from '../operators/fuse.ts';
import { limitRecords } from '../operators/limit-records.ts';
import { mapRecords } from '../operators/map-records.ts';
import type { ReadResult } from '../operators/scan.ts';
import { untilRecord } from '../operators/until-record.ts';
import type { CallScope } from './call-scope.ts';
import { collectCall, reduceCall, type TakeOptions, type TakeResult } from './calls.ts';
import type { ReadOptions } from './start.ts';

// Runs the pipelines of both a stream and a workflow. They differ only in how they refer to a function (`Fn`) and
// to a predicate: by closure, or by registered name.

/** A `limit` of null is no limit. */
export type PipelineStep<Fn, Predicate> =
  | { readonly filter: Predicate }
  | { readonly map: Fn }
  | { readonly until: Predicate }
  | { readonly limit: number | null };

export type PipelineTerminal<Fn, Predicate> =
  | { readonly kind: 'records'; readonly keep?: Predicate }
  | { readonly kind: 'count' }
  | { readonly kind: 'reduce'; readonly add: Fn; readonly seed: unknown };

export type Callable = (...args: unknown[]) => unknown;
export type PredicateFunction = (...args: unknown[]) => boolean;

export interface PipelineResolver<Fn, Predicate> {
  resolveFunction(reference: Fn): Callable;
  /**
   * @param isMapped Whether an earlier step has mapped the stream's records to other values.
   * @param recordIndex The argument that is the record. It is 1 for the `until` of a fold.
   */
  resolvePredicate(reference: Predicate, isMapped: boolean, recordIndex: number): PredicateFunction;
}

export interface PipelineDefinition<Fn, Predicate> {
  readonly steps: readonly PipelineStep<Fn, Predicate>[];
  readonly end: PipelineTerminal<Fn, Predicate>;
  /** The terminal's own stop condition. */
  readonly until?: Predicate | undefined;
}

export type RunPipeline = (
  read: (options: ReadOptions) => Observable<Page<unknown>>,
  options: Omit<TakeOptions<unknown>, 'until'>,
  scope: CallScope,
) => Promise<TakeResult<unknown> | ReadResult<unknown>>;

/** Resolves every function at once, so that an invalid one fails before any I/O. Returns the call to run. */
export function preparePipeline<Fn, Predicate>(
  { steps, end, until: untilReference }: PipelineDefinition<Fn, Predicate>,
  resolver: PipelineResolver<Fn, Predicate>,
): RunPipeline {
  let isMapped = false;
  const operators = steps.map((step): StepOperator<unknown> => {
    if ('filter' in step) return filterRecords(resolver.resolvePredicate(step.filter, isMapped, 0));
    if ('until' in step) return untilRecord(resolver.resolvePredicate(step.until, isMapped, 0));
    if ('limit' in step) return limitRecords(step.limit ?? Infinity);
    isMapped = true;
    return mapRecords(resolver.resolveFunction(step.map));
  });
  const resolveOptional = (
    reference: Predicate | undefined,
    recordIndex: number,
  ): PredicateFunction | undefined =>
    reference === undefined ? undefined : resolver.resolvePredicate(reference, isMapped, recordIndex);
  const until = resolveOptional(untilReference, end.kind === 'records' ? 0 : 1);
  const predicate = end.kind === 'records' ? resolveOptional(end.keep, 0) : undefined;
  const reducer =
    end.kind === 'reduce' ? resolver.resolveFunction(end.add) : (count: unknown) => (count as number) + 1;

  return (read, options, scope) => {
    const open = (start: ReadOptions): Observable<Page<unknown>> =>
      operators.reduce<Observable<Page<unknown>>>((pages, operator) => pages.pipe(operator), read(start));
    if (end.kind === 'records') return collectCall('take', open, predicate, { ...options, until }, scope);
    return reduceCall(open, reducer, end.kind === 'reduce' ? end.seed : 0, { ...options, until }, scope);
  };
}
