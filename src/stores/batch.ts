import { getUtf8Length } from '../core/size.ts';
import { parseLosslessJson } from '../sources/json/parse.ts';
import type { ProducerStamp, StreamRecord } from './types.ts';

/** Consecutive records that were appended together. Their bodies stay JSON text until they are read. */
export interface Batch {
  /** The offset of the first record. */
  readonly first: number;
  readonly count: number;
  readonly time: number;
  readonly kind: string;
  readonly producer?: ProducerStamp | undefined;
  /** The bodies, joined by `SEPARATOR`. Enclosed in brackets, it is a JSON array. */
  readonly text: string;
  /** The UTF-8 size of the bodies, without separators. */
  readonly bytes: number;
}

/** A body contains no line feed, so the separator delimits bodies without parsing them. */
export const SEPARATOR = ',\n';

const NON_ASCII_PATTERN = /[\u0080-\uffff]/;

export function getByteLength(text: string): number {
  return NON_ASCII_PATTERN.test(text) ? getUtf8Length(text) : text.length;
}

/** Joins the JSON texts of `bodies` into the content of a batch. */
export function joinBodies(bodies: readonly string[]): Pick<Batch, 'text' | 'count' | 'bytes'> {
  const text = bodies.join(SEPARATOR);
  const count = bodies.length;
  return { text, count, bytes: getByteLength(text) - Math.max(count - 1, 0) * SEPARATOR.length };
}

/** An integer that a double cannot represent, which the CLI or HTTP may have appended, becomes a string. */
export function parseBodies(text: string): unknown[] {
  return parseLosslessJson(`[${text}]`) as unknown[];
}

/** Returns the records of `batch` in the offset range [from, to). */
export function sliceBatch(batch: Batch, from: number, to: number): Batch {
  const { first, count, time, kind, producer } = batch;
  if (from <= first && to >= first + count) return batch;
  const start = Math.max(from, first);
  const bodies = batch.text.split(SEPARATOR, to - first).slice(start - first);
  return { first: start, time, kind, producer, ...joinBodies(bodies) };
}

/** Returns the text of consecutive batches as one. */
export function joinBatchText(batches: readonly Batch[]): string {
  // Concatenation creates a rope, so the text is copied only once, when it is parsed or sent.
  return batches.reduce((joined, { text }, index) => (index === 0 ? text : joined + SEPARATOR + text), '');
}

export function getBodies(batches: readonly Batch[]): unknown[] {
  return parseBodies(joinBatchText(batches));
}

export function getRecords(batches: readonly Batch[], parse = parseBodies): StreamRecord[] {
  // Each body is replaced by its record in the same array.
  const records = parse(joinBatchText(batches));
  let index = 0;
  for (const { first, count, time, kind, producer } of batches) {
    for (let offset = first; offset < first + count; offset++, index++) {
      const body = records[index];
      records[index] = producer
        ? {
            offset,
            body,
            kind,
            time,
            producerId: producer.id,
            attempt: producer.attempt,
            sequence: producer.sequence,
          }
        : { offset, body, kind, time };
    }
  }
  return records as StreamRecord[];
}

/** Returns the UTF-8 size of each body. */
export function getBodySizes(batches: readonly Batch[]): number[] {
  const sizes: number[] = [];
  for (const { text, count, bytes } of batches) {
    const isAscii = bytes + (count - 1) * SEPARATOR.length === text.length;
    let start = 0;
    for (let remaining = count; remaining > 0; remaining--) {
      const end = remaining === 1 ? text.length : text.indexOf('\n', start) - 1;
      sizes.push(isAscii ? end - start : getByteLength(text.slice(start, end)));
      start = end + SEPARATOR.length;
    }
  }
  return sizes;
}
