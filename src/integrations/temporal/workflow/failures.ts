import { ApplicationFailure } from '@temporalio/common';
import { formatValue, TideError } from '../../../core/errors.ts';
import { MAX_PAYLOAD_BYTES, type HistoryUsage, type ReadInput } from './protocol.ts';

/** A replay cannot load the records that History refers to. It fails the workflow task, which Temporal retries. */
export class StreamReplayError extends ApplicationFailure {
  override readonly name = 'StreamReplayError';

  /**
   * Creates the error. The plugin throws it, and user code only tests for it with `instanceof`.
   * @param stream The name of the stream.
   * @param reason Why its records cannot be loaded.
   * @param cause The error of the store, if any.
   */
  constructor(stream: string, reason: string, cause?: Error) {
    const message = `Cannot replay a read of stream ${formatValue(stream)}: ${reason}`;
    super(message, 'StreamReplayError', false, [{ stream }], cause);
  }
}

/** Converts an error for a workflow. Any other class of error would fail the workflow task and be retried forever. */
export function toFailure({ code, message, details, cause }: TideError): ApplicationFailure {
  return ApplicationFailure.create({
    type: code,
    message,
    details: [details],
    nonRetryable: true,
    ...(cause instanceof Error && { cause }),
  });
}

/** Runs a validation in a workflow, and throws its `TideError` as an `ApplicationFailure`. */
export function runValidation<Result>(check: () => Result): Result {
  try {
    return check();
  } catch (error) {
    throw error instanceof TideError ? toFailure(error) : error;
  }
}

export function createHistoryLimitError({ length, size }: HistoryUsage): TideError {
  const message = `This call could exceed the server's History limit of 51,200 events or 50 MiB, which would terminate the workflow. History has ${length} events and ${size} bytes, including those reserved for pending calls. Call continueAsNew when workflowInfo().continueAsNewSuggested is true.`;
  return new TideError('LIMIT_EXCEEDED', message, { limit: 'history', length, size });
}

export function measureInput(input: ReadInput): number {
  return new TextEncoder().encode(JSON.stringify(input)).length;
}

/** A read that waits puts its arguments into History, where the server limits a payload to 2 MB. */
export function checkInputSize(input: ReadInput): void {
  const bytes = measureInput(input);
  if (bytes <= MAX_PAYLOAD_BYTES) return;
  const message = `The seed and function arguments of a read of stream ${formatValue(input.stream.name)} have ${bytes} bytes, and the limit is 1 MiB. Keep large data on the worker, and pass a key to it.`;
  throw new TideError('LIMIT_EXCEEDED', message, {
    stream: input.stream.name,
    bytes,
    limit: MAX_PAYLOAD_BYTES,
  });
}
