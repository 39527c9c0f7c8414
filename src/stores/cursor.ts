import type { Range } from './driver.ts';

/** A stream id, the range's `asOf` and the offset. The first two are empty while the stream does not exist. */
const CURSOR_PATTERN = /^([\w-]{0,64}):(-?[\d.]{0,24}):(-1|\d{1,16})$/;

/** The offset comes last, where `setCursorOffset` replaces it. */
export function formatCursor(id: string | undefined, asOf: number | undefined, offset: number): string {
  return `${id ?? ''}:${asOf ?? ''}:${offset}`;
}

/** Returns the range that continues after `cursor`, or undefined if it is not a cursor. */
export function parseCursor(cursor: string): Range | undefined {
  const [, id, asOf, offset] = CURSOR_PATTERN.exec(cursor) ?? [];
  if (offset === undefined) return undefined;
  return { after: Number(offset), ...(id && { id }), ...(asOf && { asOf: Number(asOf) }) };
}
