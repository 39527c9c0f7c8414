import { activityInfo } from '@temporalio/activity';
import { defer } from 'rxjs';
import { checkJson } from '../../../core/canonical.ts';
import { getMonotonicTime } from '../../../core/clock.ts';
import { formatValue, TideError } from '../../../core/errors.ts';
import { mapRecords, takeRecords } from '../../../operators/index.ts';
import { processBuffered, type TideRequest } from '../../../requests/index.ts';
import { CallScope, type Redirect } from '../../../stores/call-scope.ts';
import { REDUCE_DEFAULTS } from '../../../stores/calls.ts';
import type { Producer, StreamRecord } from '../../../stores/index.ts';
import { preparePipeline } from '../../../stores/pipeline-runner.ts';
import { checkInputSize } from '../workflow/failures.ts';
import { decodeLimits, getAppenderArguments, MAX_PAYLOAD_BYTES } from '../workflow/protocol.ts';
import type { ClaimCheck, Deferral, HistoryUsage, ReadInput, ReadOutcome } from '../workflow/protocol.ts';
import { isRetryable } from './attempts.ts';
import { createClaimCheck, encodeClaimCheck } from './claim-checks.ts';
import { pinForRun, type WorkerContext } from './context.ts';
import { FunctionResolver } from './functions.ts';
import { resolveTarget } from './owned-streams.ts';
import { Staging } from './staging.ts';
import { LOCAL_READ_MS, reserveResultBytes, shouldEndTask } from './task-usage.ts';

/** The minimum timeout of an attempt after a crash or an outage, unless the call's own timeout is shorter. */
const MIN_RETRY_TIMEOUT_MS = 60_000;
/** Each retry raises the minimum timeout by this, so that a `timeout` shorter than a round trip still completes. */
const TIMEOUT_INCREMENT_MS = 250;

interface ReadAttempt {
  /** What enters History. */
  readonly result: ReadOutcome | ClaimCheck;
  readonly byteLength: number;
  /** The records that a claim check refers to. */
  readonly records: readonly StreamRecord[] | undefined;
  /** Drops the records that the attempt staged. */
  readonly discard: () => Promise<void>;
}

function getAttemptTimeout({ limits, calledAt }: ReadInput): number {
  const timeout = limits.timeout ?? Infinity;
  const retryCount = activityInfo().attempt - 1;
  if (retryCount === 0) return timeout;
  const remaining = Math.min(timeout, Math.max(calledAt + timeout - Date.now(), MIN_RETRY_TIMEOUT_MS));
  return Math.max(remaining, Math.min(retryCount * TIMEOUT_INCREMENT_MS, MIN_RETRY_TIMEOUT_MS / 2));
}

/** Resolves every function, so that an unknown one fails before anything is pinned. Returns the read to run. */
function prepareRead(
  { store, components }: WorkerContext,
  input: ReadInput,
  resolver: FunctionResolver,
  scope: CallScope,
): (name: string, defaults: object, signal: AbortSignal) => Promise<ReadOutcome> {
  const { steps, end, after, until } = input;
  const limits = { ...decodeLimits(input.limits), timeout: getAttemptTimeout(input) };
  if (end.kind !== 'process') {
    const run = preparePipeline({ steps, end, until }, resolver);
    return (name, defaults, signal) =>
      run((start) => store.stream(name).read(start), { ...defaults, ...limits, after, signal }, scope);
  }
  const bounds = {
    ...REDUCE_DEFAULTS,
    ...limits,
    until: until && resolver.resolvePredicate(until, false, 0),
  };
  return (name, _, signal) => {
    const bodies = store
      .stream(name)
      .read({ after })
      .pipe(
        takeRecords<StreamRecord>(bounds),
        mapRecords(({ body }) => body),
      );
    return scope.run(
      defer(() => processBuffered(bodies, end.request as TideRequest, { components, signal })),
      signal,
    );
  };
}

function measureResult(stream: string, result: ReadOutcome, maxResultBytes = MAX_PAYLOAD_BYTES): number {
  checkJson(result, 'result');
  const bytes = Buffer.byteLength(JSON.stringify(result));
  if (bytes <= maxResultBytes) return bytes;
  if (bytes <= MAX_PAYLOAD_BYTES) {
    const message = `A read of stream ${formatValue(stream)} would put ${bytes} bytes into History, which had capacity for ${maxResultBytes} when the read started waiting. Run fewer reads concurrently, use replayFrom: 'store', or call continueAsNew.`;
    throw new TideError('LIMIT_EXCEEDED', message, { stream, bytes, limit: maxResultBytes });
  }
  const message = `A read of stream ${formatValue(stream)} would put ${bytes} bytes into History, and the limit is 1 MiB. Read less at a time with maxRecords or maxBytes, fold to something smaller, or keep records out of History with replayFrom: 'store'.`;
  throw new TideError('RESULT_TOO_LARGE', message, { stream, bytes, limit: MAX_PAYLOAD_BYTES });
}

/** Runs one attempt of a read. `getSignal` is called when its streams are ready and the read itself starts. */
async function attemptRead(
  context: WorkerContext,
  input: ReadInput,
  getSignal: () => AbortSignal,
): Promise<ReadAttempt> {
  const { store, functions, replayFrom } = context;
  const { workflowExecution, activityId, attempt } = activityInfo();
  // A replay runs no function, so the output of a map must be in History.
  const usesClaimCheck =
    replayFrom === 'store' && input.end.kind === 'records' && !input.steps.some((step) => 'map' in step);
  const appenderNames = new Map<string, string>();
  const liveProducers = new Map<string, Producer<unknown>>();
  for (const { appender, live } of getAppenderArguments(input)) {
    const name = await resolveTarget(store, appender);
    appenderNames.set(appender.name, name);
    if (live)
      liveProducers.set(
        name,
        store.stream(name).producer({ id: `${workflowExecution!.runId}/${activityId}`, attempt }),
      );
  }
  const staging = new Staging(store);
  const redirect: Redirect = (destination, payload) => {
    const producer = destination.driver === store.driver ? liveProducers.get(destination.name) : undefined;
    if (!producer) return staging.redirect(destination, payload);
    return producer.append(
      payload.bodies.map((body): unknown => JSON.parse(body)),
      { kind: payload.kind },
    );
  };
  const scope = new CallScope(redirect);
  const resolver = new FunctionResolver(
    functions,
    ({ name }) => store.stream(appenderNames.get(name)!).appender(),
    scope,
  );
  try {
    const run = prepareRead(context, input, resolver, scope);
    const name = await resolveTarget(store, input.stream);
    if (usesClaimCheck) await pinForRun(store, name, input);
    // A workflow resumes by offset, so the cursor is left out of History.
    const { cursor: _cursor, ...outcome }: ReadOutcome & { cursor?: string } = await run(
      name,
      usesClaimCheck ? { maxBytes: Infinity } : {},
      getSignal(),
    );
    for (const producer of liveProducers.values()) await producer.finish();
    const staged = await staging.finish();
    const { records: _records, ...summary } = outcome;
    const records = usesClaimCheck ? (outcome.records as StreamRecord[]) : undefined;
    const result = records ? createClaimCheck(name, { ...summary, staged }, records) : { ...outcome, staged };
    return {
      result,
      records,
      byteLength: measureResult(name, result, input.maxResultBytes),
      discard: () => staging.discard(),
    };
  } catch (error) {
    await staging.discard();
    throw resolver.usageError ?? error;
  }
}

/**
 * Runs a read as a Local Activity. If it does not end quickly, or its result does not fit in the workflow task, it is
 * deferred. The regular Activity repeats it from its start, so no accumulated value has to enter History.
 */
export async function readLocally(
  context: WorkerContext,
  input: ReadInput,
  history: HistoryUsage,
  signal: AbortSignal,
): Promise<ReadOutcome | Uint8Array | Deferral> {
  checkInputSize(input);
  const timeout = input.limits.timeout ?? Infinity;
  const startTime = getMonotonicTime();
  return context.taskUsage.track(history, async (task, maxWait) => {
    let deadline: AbortSignal | undefined;
    try {
      const { result, records, byteLength, discard } = await attemptRead(context, input, () =>
        timeout <= maxWait ? signal : AbortSignal.any([signal, (deadline = AbortSignal.timeout(maxWait))]),
      );
      if (reserveResultBytes(task, byteLength)) {
        const marker = { ...result, endsTask: shouldEndTask(task) };
        return records ? encodeClaimCheck(marker as ClaimCheck, records) : marker;
      }
      await discard();
    } catch (error) {
      if (
        signal.aborted ||
        !((deadline?.aborted === true && error === deadline.reason) || isRetryable(error))
      )
        throw error;
    }
    // The repeated read gets at least the time that this one had, so that it makes as much progress.
    const remaining = Math.max(timeout - (getMonotonicTime() - startTime), Math.min(timeout, LOCAL_READ_MS));
    return { deferredTimeout: remaining === Infinity ? null : remaining };
  });
}

/** Runs a read that was deferred, or has a live appender. */
export async function readInBackground(
  context: WorkerContext,
  input: ReadInput,
  signal: AbortSignal,
): Promise<ReadOutcome | ClaimCheck> {
  return (await attemptRead(context, input, () => signal)).result;
}
