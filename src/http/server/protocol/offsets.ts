import { formatValue } from '../../../core/errors.ts';
import { createBadRequestError } from '../body.ts';
import type { HeaderRecord } from '../responses.ts';

// The protocol calls offsets opaque, but its conformance suite constructs tokens in this format.
const PREFIX = '0000000000000000_';
const TOKEN = /^0{16}_\d{16}$/;

/** Returns the token for the next offset to read. */
export function formatOffset(offset: number): string {
  return PREFIX + String(offset).padStart(16, '0');
}

export function parseOffset(token: string): number {
  const offset = TOKEN.test(token) ? Number(token.slice(PREFIX.length)) : NaN;
  if (Number.isSafeInteger(offset)) return offset;
  throw createBadRequestError(
    `${formatValue(token)} is not an offset. Use -1, now, or a Stream-Next-Offset from this server.`,
  );
}

export function getPositionHeaders(nextOffset: number, closed: boolean): HeaderRecord {
  return { 'stream-next-offset': formatOffset(nextOffset), ...(closed && { 'stream-closed': 'true' }) };
}

const CURSOR_EPOCH = /* @__PURE__ */ Date.UTC(2024, 9, 9);
const CURSOR_INTERVAL_MS = 20_000;
const MAX_JITTER = 180;

/** Returns the index of the current 20-second interval, or a value above the client's, so that a cache cannot cause a loop. */
export function getNextCursor(clientCursor: string | null): string {
  const current = Math.floor((Date.now() - CURSOR_EPOCH) / CURSOR_INTERVAL_MS);
  const previous = /^\d{1,15}$/.test(clientCursor ?? '') ? Number(clientCursor) : -1;
  return String(previous < current ? current : previous + 1 + Math.floor(Math.random() * MAX_JITTER));
}

export function hasClosedHeader({ headers }: Request): boolean {
  return headers.get('stream-closed')?.toLowerCase() === 'true';
}
