import type { PinCommand, Results, UnpinCommand } from '../driver.ts';
import type { PinInfo } from '../types.ts';
import {
  createRangeError,
  createStreamError,
  getStateOrInitial,
  requireState,
  type Context,
} from './context.ts';
import type { StreamState } from './state.ts';
import type { Transaction } from './transaction.ts';

export function getPins(transaction: Transaction): PinInfo[] {
  return transaction.state?.pins ? transaction.getValues<PinInfo>('pins') : [];
}

/** Stores a summary of `pins` in the state, so that an append never loads the pin table. */
function updatePinSummary(transaction: Transaction, pins: readonly PinInfo[]): void {
  let lowest = Infinity;
  let dueAt: number | undefined;
  for (const { offset, expiresAt } of pins) {
    lowest = Math.min(lowest, offset);
    if (expiresAt !== undefined) dueAt = Math.min(dueAt ?? Infinity, expiresAt);
  }
  const onlyForks = pins.every(({ fork }) => fork);
  transaction.updateState({ pins: pins.length > 0 ? { lowest, dueAt, onlyForks } : undefined });
}

function setPin({ transaction, name, limits }: Context, state: StreamState, pin: PinInfo): void {
  if (pin.offset < state.floor || pin.offset > state.head) {
    throw createRangeError(name, state, `cannot be pinned at offset ${pin.offset}`);
  }
  const otherPins = getPins(transaction).filter(({ consumer }) => consumer !== pin.consumer);
  if (otherPins.length >= limits.maxPins) {
    const description = `has the maximum of ${limits.maxPins} pins. Unpin inactive consumers, or raise limits.maxPins.`;
    throw createStreamError(name, 'LIMIT_EXCEEDED', description, { limit: 'maxPins' });
  }
  transaction.state = state;
  transaction.setValue('pins', pin.consumer, pin);
  updatePinSummary(transaction, [...otherPins, pin]);
}

export function pinStream(context: Context, command: PinCommand): Results['pin'] {
  const state = getStateOrInitial(context);
  const { consumer, lease = Infinity, keepLower, note } = command;
  const existingPin = keepLower
    ? getPins(context.transaction).find((pin) => pin.consumer === consumer)
    : undefined;
  const offset = Math.min(command.offset ?? state.floor, existingPin?.offset ?? Infinity);
  const expiresAt = lease < Infinity ? context.now + lease : undefined;
  setPin(context, state, { consumer, offset, expiresAt, note });
  return { id: state.id, offset };
}

export function restorePins(transaction: Transaction, pins: readonly PinInfo[]): void {
  for (const pin of pins) transaction.setValue('pins', pin.consumer, pin);
  updatePinSummary(transaction, pins);
}

export function getForkConsumer(forkId: string): string {
  return `fork:${forkId}`;
}

/** Pins the records that a new fork will share, and returns the parent's state. */
export function pinForFork(context: Context, forkId: string, offset: number | undefined): StreamState {
  const state = requireState(context);
  if (offset !== undefined && (offset < state.floor || offset > state.head)) {
    throw createRangeError(context.name, state, `cannot be forked at offset ${offset}`);
  }
  setPin(context, state, { consumer: getForkConsumer(forkId), offset: state.floor, fork: true });
  return state;
}

export function deletePins(transaction: Transaction, predicate: (pin: PinInfo) => boolean): void {
  const { deleted, retained = [] } = Object.groupBy(getPins(transaction), (pin) =>
    predicate(pin) ? 'deleted' : 'retained',
  );
  if (!deleted) return;
  for (const { consumer } of deleted) transaction.setValue('pins', consumer, undefined);
  updatePinSummary(transaction, retained);
}

export function unpinStream({ transaction }: Context, { consumer }: Pick<UnpinCommand, 'consumer'>): null {
  deletePins(transaction, (pin) => pin.consumer === consumer);
  return null;
}
