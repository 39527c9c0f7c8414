import type { IndexedPatch } from '../engine/materializer.ts';
import type { JobEvent } from './messages.ts';

/** The main thread deserializes a message in one task, so a large delta is sent in parts. */
const MAX_ROWS_PER_MESSAGE = 2000;

export function* splitPatch({ index, patch }: IndexedPatch): Generator<JobEvent> {
  const { edits, deletes = [] } = patch;
  const rowCount = Math.max(edits.length, deletes.length);
  for (let start = 0, end = MAX_ROWS_PER_MESSAGE; ; start = end, end += MAX_ROWS_PER_MESSAGE) {
    const part = { edits: edits.slice(start, end), deletes: deletes.slice(start, end) };
    if (end >= rowCount) return yield { type: 'patch', index, patch: { ...patch, ...part } };
    yield { type: 'part', ...part };
  }
}
