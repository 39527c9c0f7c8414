import { TideError } from '../../core/errors.ts';
import type { StoredBatch } from '../state-machine/state.ts';

export function createFormatError(location: string, format: unknown, supported: number): TideError {
  const message =
    typeof format === 'number' && format > supported
      ? `${location} is in store format ${format}, and this rx-tide reads format ${supported}. Upgrade rx-tide.`
      : `${location} is not an rx-tide store, or is corrupt. Use another location, or restore a backup.`;
  return new TideError('STORE_FORMAT', message, { format, supported });
}

type BatchHeader = [
  first: number,
  count: number,
  time: number,
  bytes: number,
  position: number,
  kind: string,
  producerId?: string,
  attempt?: number,
  sequence?: number,
];

/** Encodes a batch as one line of JSON with its header, followed by its text. */
export function encodeBatch(batch: StoredBatch): string {
  const { first, count, time, bytes, position, kind, producer, text } = batch;
  const header: BatchHeader = [first, count, time, bytes, position, kind];
  if (producer) header.push(producer.id, producer.attempt, producer.sequence);
  return `${JSON.stringify(header)}\n${text}`;
}

export function decodeBatch(encoded: string): StoredBatch {
  const headerEnd = encoded.indexOf('\n');
  const header = JSON.parse(encoded.slice(0, headerEnd)) as BatchHeader;
  const [first, count, time, bytes, position, kind, id, attempt, sequence] = header;
  const producer = id === undefined ? undefined : { id, attempt: attempt!, sequence: sequence! };
  return { first, count, time, kind, producer, text: encoded.slice(headerEnd + 1), bytes, position };
}
