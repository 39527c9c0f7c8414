import { TideError } from '../../../core/errors.ts';
import type { Cursor } from './protocol.ts';

/** The maximum number of finished subscriptions to propagate, which keeps the header small. */
const MAX_FINISHED = 1000;
/** Evicting an unfinished subscription would repeat records, so one above this limit is rejected. */
const MAX_UNFINISHED = 2000;

// Each workflow run has its own copy of a module's state. The Map is in order of last use.
const cursors = new Map<string, Cursor>();
let hasInterceptors = false;

const getCursorKey = (stream: string, id: string | undefined): string => JSON.stringify([stream, id]);

export function getCursor(stream: string, id: string): Cursor | undefined {
  return cursors.get(getCursorKey(stream, id));
}

export function setCursor(cursor: Cursor): void {
  const key = getCursorKey(cursor.stream, cursor.id);
  cursors.delete(key);
  cursors.set(key, cursor);
}

export function checkCursorCapacity(): void {
  const unfinished = getCursorsToPropagate().filter(({ id, done }) => id !== undefined && !done);
  if (unfinished.length < MAX_UNFINISHED) return;
  const message = `This workflow carries ${MAX_UNFINISHED} subscriptions that never reached Done. Pass { carry: false } to those that the next run will not resume.`;
  throw new TideError('LIMIT_EXCEEDED', message, { limit: MAX_UNFINISHED });
}

/** Whether the interceptors that propagate cursors are in the bundle. */
export function canPropagateCursors(): boolean {
  return hasInterceptors;
}

export function inheritCursors(inherited: readonly Cursor[]): void {
  hasInterceptors = true;
  inherited.filter(({ id }) => id !== undefined).forEach(setCursor);
}

export function getCursorsToPropagate(): Cursor[] {
  const all = [...cursors.values()].filter(
    ({ id, done, carry = true }) => carry && (id !== undefined || !done),
  );
  const evicted = new Set(all.filter(({ done }) => done).slice(0, -MAX_FINISHED));
  return all.filter((cursor) => !evicted.has(cursor));
}
