import { asyncScheduler, type Observable, type OperatorFunction } from 'rxjs';
import type { Input, Page } from '../core/page.ts';
import { createSource, deriveResults, describeSource, type SourceDescriptor } from '../core/source.ts';
import { checkBounds, isCounted, isTimed, type FoldBounds } from './bounds.ts';
import { readsRecords, type Step } from './record-loop.ts';
import { scan, type Fold } from './scan.ts';

/** An operator from pages or plain values to pages. */
export type StepOperator<T, Result = T> = OperatorFunction<Input<T>, Page<Result>>;

interface Chain {
  readonly origin: SourceDescriptor<unknown>;
  readonly steps: readonly Step[];
}

const chains = new WeakMap<Observable<unknown>, Chain>();

/** Appends `step` to the steps directly before it, so that one loop runs them all. */
function extendChain(source: Observable<unknown>, step: Step): Chain {
  const chain = chains.get(source);
  const timedStep = chain?.steps.find(isTimed);
  const hasOtherScheduler =
    timedStep &&
    isTimed(step) &&
    (timedStep.scheduler ?? asyncScheduler) !== (step.scheduler ?? asyncScheduler);
  return chain && !hasOtherScheduler
    ? { origin: chain.origin, steps: [...chain.steps, step] }
    : { origin: describeSource(source), steps: [step] };
}

/** Creates the operator of a step. Caching ends here, and so does column pushdown unless the step only limits. */
export function createStepOperator<T, Result>(step: object): StepOperator<T, Result> {
  return (source) => {
    const chain = extendChain(source, { ...step });
    const { origin, steps } = chain;
    const result = createSource<Page<Result>>({
      open({
        after,
        identity,
        passToken,
        ignoreTimeLimits,
        paused,
        read,
        columns,
        rows,
        rejectArrays,
        groupKeys,
      }) {
        const pushdown = steps.some(readsRecords) ? {} : { columns, rows };
        const recordOptions = steps.some((each) => each.project) ? {} : { rejectArrays, groupKeys };
        return scan(
          origin,
          { after, identity, passToken, ignoreTimeLimits, paused, read, ...pushdown, ...recordOptions },
          ignoreTimeLimits ? steps.map((each) => ({ ...each, idle: undefined, timeout: undefined })) : steps,
        );
      },
      identity: origin.identity,
      hasOpaqueSteps: true,
      specHash: origin.specHash,
      array: origin.array,
      estimatedTotal: origin.estimatedTotal,
      replayable: origin.replayable,
      // A count would restart at the new offset, and so pass more records than an uninterrupted read.
      seekable: origin.seekable && !steps.some(isCounted),
      pausable: origin.pausable,
    });
    chains.set(result, chain);
    return result;
  };
}

/** Creates the operator of an end. `createFold` is called for each subscription. */
export function createEndOperator<T, Value, Emission>(
  functionName: string,
  bounds: FoldBounds<T, Value>,
  createFold: () => Omit<Fold, 'until'>,
): OperatorFunction<Input<T>, Emission> {
  checkBounds(functionName, bounds);
  const { until, ...limits } = bounds as FoldBounds<unknown, unknown>;
  return (source) => {
    const { origin, steps } = extendChain(source, limits);
    return deriveResults(origin, (paused) => {
      const fold = { ...createFold(), until };
      // If no callback receives the records, the compiler cannot reveal that they are arrays of records.
      const rejectArrays = fold.ignoresRecords && !until && !steps.some(readsRecords);
      return scan<Emission>(origin, { paused, zeroCopy: true, rejectArrays }, steps, fold);
    });
  };
}
