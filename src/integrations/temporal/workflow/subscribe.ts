import { formatValue, TideError } from '../../../core/errors.ts';
import {
  booleanValidator,
  offsetValidator,
  stringValidator,
  checkOptions,
  type Validator,
  type Validators,
} from '../../../core/options.ts';
import { DONE, createPage, type Page } from '../../../core/page.ts';
import { callActivity, callLocal, getBackgroundOptions, markTaskExhausted } from './calls.ts';
import { canPropagateCursors, checkCursorCapacity, getCursor, setCursor } from './cursors.ts';
import { runValidation } from './failures.ts';
import type { Target } from './protocol.ts';
import { getCurrentRun, decodeClaimCheck } from './read.ts';
import { flushCommands } from './pending-commands.ts';

/** The options of `WorkflowStream.subscribe`. */
export interface SubscribeOptions {
  /** The start of a subscription that has no cursor yet. Default: the oldest retained record. */
  readonly after?: number | undefined;
  /** The cursor's ID, which distinguishes two subscriptions to one stream. */
  readonly id?: string | undefined;
  /** With `false`, continue-as-new drops the cursor, and so frees the stream. Default: `true`. */
  readonly carry?: boolean | undefined;
  /** At the tail, how many milliseconds a page collects records for. Default: 250. */
  readonly every?: number | undefined;
  /** The maximum number of records in a page. Default: 1,000. */
  readonly maxRecords?: number | undefined;
}

const createIntegerValidator = (min: number, max: number): Validator => [
  `an integer from ${min} to ${max}`,
  (value) => Number.isInteger(value) && (value as number) >= min && (value as number) <= max,
];

const VALIDATORS: Validators<SubscribeOptions> = {
  after: offsetValidator,
  id: stringValidator,
  carry: booleanValidator,
  every: createIntegerValidator(0, 60_000),
  maxRecords: createIntegerValidator(1, 100_000),
};

function checkSubscription(options: SubscribeOptions): void {
  checkOptions('subscribe', options, VALIDATORS);
  if (canPropagateCursors()) return;
  const message =
    'subscribe needs StreamsPlugin in the workflow bundle, to carry its cursor over continue-as-new. Pass it in `plugins` to Worker.create, and to bundleWorkflowCode if you bundle ahead.';
  throw new TideError('NO_PLUGIN', message);
}

function throwSharedCursorError(stream: string): never {
  const message = `subscribe: two loops read stream ${formatValue(stream)} with one cursor. Pass a different { id } to each.`;
  throw new TideError('INVALID_OPTION', message, { option: 'id' });
}

export async function* subscribe<T>(
  stream: Target,
  options: SubscribeOptions,
): AsyncGenerator<Page<T>, void> {
  runValidation(() => checkSubscription(options));
  const { id = '', carry = true, every = 250, maxRecords = 1000 } = options;
  let cursor = getCursor(stream.name, id);
  if (carry && !cursor) runValidation(checkCursorCapacity);
  for (;;) {
    const { after = options.after, streamId } = cursor ?? {};
    const input = {
      stream,
      run: getCurrentRun(),
      after,
      streamId,
      maxRecords,
      isFinished: cursor?.done === true,
    };
    await flushCommands();
    const response = await callLocal('rxTidePage', input);
    if (!response) return;
    const page = await decodeClaimCheck(response);
    if (page.endsTask) markTaskExhausted();
    if (getCursor(stream.name, id) !== cursor) runValidation(() => throwSharedCursorError(stream.name));
    const { lastOffset, done } = page;
    const records = page.records as T[];
    // Advanced before the page is yielded, so that a continue-as-new in the loop body does not repeat it.
    cursor = {
      stream: stream.name,
      id,
      streamId: page.streamId ?? streamId,
      after: lastOffset,
      done,
      ...(!carry && { carry }),
    };
    setCursor(cursor);
    if (records.length > 0 || done) {
      const yieldTime = Date.now();
      yield createPage(lastOffset - records.length, records, done ? DONE : undefined);
      if (done) return;
      // After a loop body that took longer than `every`, the next page has had its time to fill.
      if (!page.isAtTail || Date.now() - yieldTime > every) continue;
    }
    const waitInput = { stream: page.stream, after: lastOffset, every, maxRecords };
    await callActivity('rxTideWait', waitInput, getBackgroundOptions(Infinity));
  }
}
