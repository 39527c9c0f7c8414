import { closeSync, fsyncSync, openSync, readFileSync, writeSync } from 'node:fs';
import { crc32 } from 'node:zlib';
import { createCorruptionError } from './errors.ts';

// The write-ahead log of format 1 is a file of fixed size that contains frames. Each starts at a block boundary with
// a header: the length of its text, a CRC-32 and the epoch. Only frames of the epoch that LMDB names are valid.
const JOURNAL_BYTES = 1024 * 1024;
const BLOCK_BYTES = 4096;
const EPOCH_OFFSET = 8;
const HEADER_BYTES = EPOCH_OFFSET + 24;

/**
 * The text of a frame that stops every writer of format 1. Padded to the end of the journal, it forces each later
 * commit into LMDB, and such a commit first applies this stream state, which throws because it has no `settings`.
 */
const FENCE_TEXT = '[["",{"migratedTo":2},[],[]]]\n';

export interface Journal {
  readonly frames: readonly string[];
  /** The byte offset after the last frame. */
  readonly endOffset: number;
  readonly isFull: boolean;
  /** A migration has copied the store and stopped its writers. */
  readonly isFenced: boolean;
}

function readFrame(journal: Buffer, offset: number, epoch: string): Buffer | undefined {
  if (journal.toString('latin1', offset + EPOCH_OFFSET, offset + HEADER_BYTES) !== epoch) return undefined;
  const end = offset + HEADER_BYTES + journal.readUInt32LE(offset);
  const isValid = crc32(journal.subarray(offset + EPOCH_OFFSET, end)) === journal.readUInt32LE(offset + 4);
  return isValid ? journal.subarray(offset + HEADER_BYTES, end) : undefined;
}

/** Reads the valid frames. A crash can tear only the last one, so a valid frame after an invalid one is corruption. */
export function readJournal(directory: string, path: string, epoch: string): Journal {
  const journal = readFileSync(path);
  const frames: string[] = [];
  let endOffset = 0;
  for (let frame; (frame = readFrame(journal, endOffset, epoch));) {
    frames.push(frame.toString());
    endOffset += Math.ceil((HEADER_BYTES + frame.length) / BLOCK_BYTES) * BLOCK_BYTES;
  }
  if (endOffset > 0 && journal.length < JOURNAL_BYTES)
    throw createCorruptionError(directory, 'its journal is truncated');
  for (let offset = endOffset + BLOCK_BYTES; offset < journal.length; offset += BLOCK_BYTES) {
    if (readFrame(journal, offset, epoch))
      throw createCorruptionError(directory, `its journal has an invalid frame at byte ${endOffset}`);
  }
  return {
    frames,
    endOffset,
    isFull: endOffset >= JOURNAL_BYTES,
    isFenced: frames.at(-1)?.startsWith(FENCE_TEXT) === true,
  };
}

/** Appends the fence as the last frame. A partial write has an invalid checksum, so it is atomic. */
export function fenceJournal(path: string, { endOffset }: Journal, epoch: string): void {
  const frame = Buffer.alloc(JOURNAL_BYTES - endOffset, ' ');
  frame.writeUInt32LE(frame.length - HEADER_BYTES);
  frame.write(epoch + FENCE_TEXT, EPOCH_OFFSET);
  frame.writeUInt32LE(crc32(frame.subarray(EPOCH_OFFSET)), 4);
  const descriptor = openSync(path, 'r+');
  try {
    for (let written = 0; written < frame.length;) {
      written += writeSync(descriptor, frame, written, frame.length - written, endOffset + written);
    }
    fsyncSync(descriptor);
  } finally {
    closeSync(descriptor);
  }
}
