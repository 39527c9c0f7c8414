import { canonicalHash } from '../../core/canonical.ts';
import { formatValue } from '../../core/errors.ts';
import { parseBodies } from '../batch.ts';
import type { AppendCommand, AppendResult, FinishCommand, ProducerEntry } from '../driver.ts';
import type { Appended, ProducerStamp } from '../types.ts';
import {
  createFencedError,
  createStreamError,
  getStateOrInitial,
  requireState,
  type Context,
} from './context.ts';
import { addRecords, checkWritable, splitPayload } from './records.ts';
import type { StreamState } from './state.ts';

export function createAppendResult(
  { head, closed }: StreamState,
  { firstOffset, lastOffset }: Appended,
  duplicate: boolean,
  sequence?: number,
): AppendResult {
  return { firstOffset, lastOffset, head, closed, duplicate, sequence };
}

/** Returns the producer's entry. Throws if `attempt` is fenced, or if a new producer exceeds `maxProducers`. */
function checkProducer(
  { transaction, name, limits }: Context,
  state: StreamState,
  { id, attempt }: Pick<ProducerStamp, 'id' | 'attempt'>,
): ProducerEntry | undefined {
  const entry = transaction.getValue<ProducerEntry>('producers', id);
  if (entry && attempt < entry.attempt) throw createFencedError(name, { id, attempt }, entry.attempt);
  if (!entry && state.producers >= limits.maxProducers) {
    const description = `has the maximum of ${limits.maxProducers} producers. Reuse an id with a higher attempt, or raise limits.maxProducers.`;
    throw createStreamError(name, 'LIMIT_EXCEEDED', description, { limit: 'maxProducers' });
  }
  return entry;
}

function writeRecords(context: Context, state: StreamState, command: AppendCommand): Appended {
  const { name } = context;
  const { expectedOffset, token, close, error, producer } = command;
  if (token !== undefined && state.token !== undefined && token <= state.token) {
    const description = `requires a token that sorts after ${formatValue(state.token)}, got ${formatValue(token)}.`;
    throw createStreamError(name, 'TOKEN_CONFLICT', description, { token: state.token });
  }
  if (expectedOffset !== undefined && expectedOffset !== state.head) {
    const description = `has next offset ${state.head}, but expectedOffset is ${expectedOffset}. Read the new records, then retry.`;
    throw createStreamError(name, 'OFFSET_CONFLICT', description, { head: state.head, expectedOffset });
  }
  let nextState = token === undefined ? state : { ...state, token };
  if (close && error !== undefined) nextState = { ...nextState, error };
  return addRecords(context, nextState, splitPayload(command), close, producer && { ...producer });
}

function appendAsProducer(context: Context, state: StreamState, command: AppendCommand): AppendResult {
  const { transaction, name } = context;
  const { bodies, kind = 'data', looseDedup, isEncoded } = command;
  const { id, attempt, sequence } = command.producer!;
  if (looseDedup && state.closed) {
    // Durable Streams protocol, 5.2.1: on a closed stream, only the request that closed it is a duplicate.
    const last = transaction.getValue<ProducerEntry>('producers', id);
    if (!last?.closes || last.attempt !== attempt || last.sequence !== sequence)
      checkWritable(context, state, 0);
  }
  const entry = checkProducer(context, state, { id, attempt });
  const previous = entry?.attempt === attempt ? entry : undefined;
  const digest = looseDedup || isEncoded ? undefined : canonicalHash(kind, parseBodies(bodies.join()));
  const isDuplicate =
    previous &&
    (looseDedup
      ? sequence <= previous.sequence
      : sequence === previous.sequence && (isEncoded || digest === previous.digest));
  if (isDuplicate) return createAppendResult(state, previous, true, previous.sequence);

  checkWritable(context, state, bodies.length, command.ifMeta);
  const producerLabel = `attempt ${attempt} of producer ${formatValue(id)}`;
  if (previous?.finished) {
    const description = `rejects appends from ${producerLabel}, which has finished. Use a higher attempt.`;
    throw createStreamError(name, 'PRODUCER_FINISHED', description, { producerId: id, attempt });
  }
  const expected = previous ? previous.sequence + 1 : 0;
  if (sequence !== expected) {
    const received = `${sequence}${sequence === previous?.sequence ? ' again with different content' : ''}`;
    const description = `expected sequence ${expected} from ${producerLabel}, got ${received}. A restarted producer needs a higher attempt.`;
    const details = { producerId: id, expected, received: sequence, newAttempt: !!entry && !previous };
    throw createStreamError(name, 'SEQUENCE_CONFLICT', description, details);
  }
  const appended = writeRecords(
    context,
    entry ? state : { ...state, producers: state.producers + 1 },
    command,
  );
  transaction.setValue('producers', id, {
    id,
    attempt,
    sequence,
    finished: false,
    digest,
    closes: command.close || undefined,
    ...appended,
  });
  return createAppendResult(transaction.state!, appended, false, sequence);
}

export function appendRecords(context: Context, command: AppendCommand): AppendResult {
  const state = command.mustExist ? requireState(context) : getStateOrInitial(context);
  if (command.producer) return appendAsProducer(context, state, command);
  if (state.closed && command.close && command.bodies.length === 0) {
    return createAppendResult(state, { firstOffset: state.head, lastOffset: state.head - 1 }, true);
  }
  checkWritable(context, state, command.bodies.length, command.ifMeta);
  const appended = writeRecords(context, state, command);
  return createAppendResult(context.transaction.state!, appended, false);
}

export function finishProducer(context: Context, { id, attempt }: FinishCommand): null {
  const { transaction } = context;
  const state = getStateOrInitial(context);
  const entry = checkProducer(context, state, { id, attempt });
  const emptyEntry = { id, attempt, sequence: -1, firstOffset: state.head, lastOffset: state.head - 1 };
  transaction.state = entry ? state : { ...state, producers: state.producers + 1 };
  transaction.setValue('producers', id, {
    ...(entry?.attempt === attempt ? entry : emptyEntry),
    finished: true,
  });
  return null;
}
