import { canonicalJson } from '../../core/canonical.ts';
import { formatValue } from '../../core/errors.ts';
import { sliceBatch } from '../batch.ts';
import type {
  CreateCommand,
  DeleteCommand,
  DescribeCommand,
  ProducerEntry,
  Results,
  TruncateCommand,
} from '../driver.ts';
import type { PinInfo, StreamSettings } from '../types.ts';
import { getEffectiveTime } from './clock.ts';
import {
  createRangeError,
  createStreamError,
  getState,
  getStateOrInitial,
  requireState,
  type Context,
} from './context.ts';
import { getPins } from './pins.ts';
import { addRecords, splitPayload } from './records.ts';
import { summarizeStream, type StreamState } from './state.ts';
import type { Transaction } from './transaction.ts';

const MAX_FORK_DEPTH = 200;

/** Returns canonical JSON without undefined and infinite values, so equivalent settings compare equal. */
function serializeSettings(settings: StreamSettings): string {
  return canonicalJson(
    Object.fromEntries(Object.entries(settings).filter(([, value]) => value !== Infinity)),
  );
}

/** @param parentState For a fork, the state of its parent, which the caller has pinned. */
export function createStream(
  context: Context,
  command: CreateCommand,
  parentState?: StreamState,
): Results['create'] {
  const { transaction, name } = context;
  const { fork, close } = command;
  const requestedSettings = serializeSettings(command.settings);
  const existing = getState(context);
  const isUnused = !existing || (existing.implicit && existing.head === 0 && !existing.closed);
  const setsOnlyLimits = !command.settings.meta && !command.bodies?.length && !close;
  if (existing && (fork || !existing.implicit || !(isUnused || setsOnlyLimits))) {
    const { settings, parent } = existing;
    const existingSettings = serializeSettings(settings);
    const isSameParent =
      parent?.id === parentState?.id && (fork?.offset ?? parent?.offset) === parent?.offset;
    if (isSameParent && existingSettings === requestedSettings) {
      return { ...summarizeStream(name, existing), created: false };
    }
    const difference = isSameParent
      ? `the settings ${existingSettings}, not ${requestedSettings}`
      : 'a different fork origin';
    const description = `exists with ${difference}. Delete it first, or use another name.`;
    throw createStreamError(name, 'SETTINGS_CONFLICT', description, { settings: structuredClone(settings) });
  }
  let state: StreamState = {
    ...getStateOrInitial(context),
    settings: JSON.parse(requestedSettings) as StreamSettings,
    implicit: undefined,
  };
  if (fork && parentState) {
    const { id, floor, newestAt } = parentState;
    const offset = fork.offset ?? parentState.head;
    const depth = (parentState.parent?.depth ?? 0) + 1;
    if (depth > MAX_FORK_DEPTH) {
      const description = `would exceed the maximum fork depth of ${MAX_FORK_DEPTH}. Copy the records to a new stream instead.`;
      throw createStreamError(name, 'LIMIT_EXCEEDED', description, { limit: 'forkDepth' });
    }
    state = { ...state, floor, head: offset, newestAt, parent: { name: fork.name, id, offset, depth } };
  }
  addRecords(context, state, splitPayload(command), close);
  return { ...summarizeStream(name, transaction.state!), created: isUnused === true };
}

export function describeStream(context: Context, { snapshot }: DescribeCommand): Results['describe'] {
  const { transaction, name } = context;
  const state = requireState(context);
  const entries = state.producers > 0 ? transaction.getValues<ProducerEntry>('producers') : [];
  const producers = entries.map(({ id, attempt, sequence, finished }) => ({
    id,
    attempt,
    sequence,
    finished,
  }));
  const info = { ...summarizeStream(name, state), pins: getPins(transaction), producers };
  if (!snapshot) return info;
  const { settings, closed, error, token, implicit } = state;
  const pins = info.pins.filter(({ fork }) => !fork);
  return { ...info, snapshot: { settings, closed, error, token, implicit, pins, producers: entries } };
}

export function raiseFloor(transaction: Transaction, floor: number): void {
  const { head, written, parent } = transaction.state!;
  if (floor === head) transaction.updateState({ floor, trimmed: written });
  else if (floor <= (parent?.offset ?? 0)) transaction.updateState({ floor });
  else {
    const batch = transaction.getBatchAt(floor);
    const trimmed = batch.position + batch.bytes - sliceBatch(batch, floor, head).bytes;
    transaction.updateState({ floor, trimmed, oldestAt: getEffectiveTime(transaction.state!, batch) });
  }
  transaction.trimmed = true;
}

function createPinnedError({ name }: Context, pins: readonly PinInfo[], hint: string): Error {
  const { consumer, offset } = pins.reduce((lowest, pin) => (pin.offset < lowest.offset ? pin : lowest));
  const description = `is pinned at offset ${offset} by ${formatValue(consumer)}. ${hint}`;
  return createStreamError(name, 'STREAM_PINNED', description, { consumer, offset });
}

export function truncateStream(context: Context, { before }: TruncateCommand): Results['truncate'] {
  const { transaction, name } = context;
  const state = requireState(context);
  if (before > state.head) throw createRangeError(name, state, `cannot be truncated before offset ${before}`);
  if (before > (state.pins?.lowest ?? Infinity)) {
    throw createPinnedError(context, getPins(transaction), 'Truncate up to that offset, or move the pin.');
  }
  if (before > state.floor) raiseFloor(transaction, before);
  return { floor: transaction.state!.floor };
}

/** Deletes a stream that no consumer pins. If forks share its records, it becomes a tombstone instead. */
export function deleteOrTombstone(transaction: Transaction): void {
  if (transaction.state!.pins) transaction.updateState({ retired: true });
  else transaction.deleteStream();
}

export function deleteStream(context: Context, { force }: DeleteCommand): Results['delete'] {
  const { transaction } = context;
  const state = force || transaction.state?.importId !== undefined ? transaction.state : getState(context);
  if (!state) return { existed: false };
  if (force) transaction.deleteStream();
  else if (state.pins && !state.pins.onlyForks) {
    const consumerPins = getPins(transaction).filter(({ fork }) => !fork);
    throw createPinnedError(context, consumerPins, 'Unpin it first, or delete with force.');
  } else deleteOrTombstone(transaction);
  return { existed: true };
}
