import { ActivityNotFoundError, isGrpcServiceError } from '@temporalio/client';
import { ApplicationFailure, ApplicationFailureCategory } from '@temporalio/common';
import type { ErrorCode } from '../../../core/codes/index.ts';
import { TideError } from '../../../core/errors.ts';
import { isTransientError } from '../../../core/retry.ts';
import { toFailure } from '../workflow/failures.ts';

/** Failures of the store or its configuration that an operator can fix. A workflow outlives them, so it retries. */
const RECOVERABLE_CODES: readonly ErrorCode[] = [
  'NO_ANSWER',
  'STORE_CLOSED',
  'STORE_FAILED',
  'STORE_FORMAT',
  'STORE_FULL',
  'SERVER_FAILED',
  'UNAUTHENTICATED',
  'BAD_RESPONSE',
  'FORWARDING_LOOP',
];

const GRPC_NOT_FOUND = 5;

export function isRetryable(error: unknown): boolean {
  if (!(error instanceof TideError)) return false;
  if (error.code === 'FUNCTION_THREW') return isRetryable(error.cause);
  return RECOVERABLE_CODES.includes(error.code) || isTransientError(error);
}

/** Creates a failure that requests an immediate retry without logging a warning. */
export function createRetryFailure(message: string): ApplicationFailure {
  return ApplicationFailure.create({
    message,
    nextRetryDelay: 1,
    category: ApplicationFailureCategory.BENIGN,
  });
}

/** Makes a validation error non-retryable. Temporal retries any other error. */
export function toActivityError(error: unknown): unknown {
  return error instanceof TideError && !isRetryable(error) ? toFailure(error) : error;
}

/** Whether a request failed because its workflow or activity attempt has ended, or does not exist. */
export function isNotFound(error: unknown): boolean {
  return (
    error instanceof ActivityNotFoundError ||
    (isGrpcServiceError(error) && Number(error.code) === GRPC_NOT_FOUND)
  );
}
