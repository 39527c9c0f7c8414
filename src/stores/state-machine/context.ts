import type { ErrorCode } from '../../core/codes/index.ts';
import { formatValue, TideError, type ErrorDetails } from '../../core/errors.ts';
import type { ProducerStamp, StoreLimits } from '../types.ts';
import type { StreamState } from './state.ts';
import type { Transaction } from './transaction.ts';

/** The inputs of a command handler. A handler throws before it writes anything to the transaction. */
export interface Context {
  readonly transaction: Transaction;
  readonly name: string;
  readonly now: number;
  readonly limits: StoreLimits;
  readonly createId: () => string;
}

/** Creates an error whose message is `Stream "<name>" <description>`. */
export function createStreamError(
  name: string,
  code: ErrorCode,
  description: string,
  details?: ErrorDetails,
): TideError {
  return new TideError(code, `Stream ${JSON.stringify(name)} ${description}`, { stream: name, ...details });
}

export function createRangeError(
  name: string,
  state: StreamState | undefined,
  problem: string,
  details?: ErrorDetails,
): TideError {
  const { floor = 0, head = 0 } = state ?? {};
  const description = `${problem}. The retained offset range is [${floor}, ${head}).`;
  return createStreamError(name, 'RANGE_UNAVAILABLE', description, { floor, head, ...details });
}

export function createAbortedError(name: string, reason: string, head: number): TideError {
  return createStreamError(name, 'STREAM_ABORTED', `was closed with an error: ${reason}`, { reason, head });
}

export function createFencedError(
  name: string,
  { id, attempt }: Omit<ProducerStamp, 'sequence'>,
  latestAttempt: number,
): TideError {
  const description = `has attempt ${latestAttempt} of producer ${formatValue(id)}, which fences attempt ${attempt}.`;
  return createStreamError(name, 'PRODUCER_FENCED', description, { producerId: id, attempt: latestAttempt });
}

/** Returns the stream's state, or undefined if it does not exist. Throws for a tombstone or an incomplete import. */
export function getState({ transaction: { state }, name }: Context): StreamState | undefined {
  if (state?.importId !== undefined) {
    const description =
      'is being imported. If the import was interrupted, run it again or delete the stream.';
    throw createStreamError(name, 'STREAM_IMPORTING', description);
  }
  if (!state?.retired) return state;
  throw createStreamError(
    name,
    'STREAM_GONE',
    'was deleted. Its name is reserved until its forks are deleted.',
  );
}

export function requireState(context: Context): StreamState {
  const state = getState(context);
  if (!state) throw createStreamError(context.name, 'STREAM_NOT_FOUND', 'does not exist.');
  return state;
}

/** Returns the stream's state, or an initial state that is not yet written to the transaction. */
export function getStateOrInitial(context: Context): StreamState {
  return (
    getState(context) ?? {
      id: context.createId(),
      settings: {},
      floor: 0,
      head: 0,
      closed: false,
      written: 0,
      trimmed: 0,
      largest: 0,
      oldestAt: 0,
      newestAt: 0,
      usedAt: context.now,
      producers: 0,
      implicit: true,
    }
  );
}
