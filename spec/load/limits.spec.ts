import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { createTempDirectory } from '../support/directories.ts';

const SCRIPT = join(import.meta.dirname, 'fixtures/past-limits.js');

/** Most of these inputs never end, so a limit that is checked late runs out of memory or time. */
const EXPECTED_CODES = {
  readers: {
    'a CSV line': 'INPUT_TOO_LARGE',
    'a CSV quote': 'INPUT_TOO_LARGE',
    'a line of commas': 'INPUT_TOO_LARGE',
    'CSV columns': 'INPUT_TOO_LARGE',
    'an NDJSON line': 'INPUT_TOO_LARGE',
    'a JSON element': 'INPUT_TOO_LARGE',
    'a zipped line of 4 GB': 'INPUT_TOO_LARGE',
  },
  requests: {
    'values for a median': 'TOO_MANY_VALUES',
    'distinct values': 'TOO_MANY_VALUES',
    'rows to sort': 'TOO_MANY_VALUES',
    'the length of an expression': 'INVALID_REQUEST',
    'brackets in an expression': 'INVALID_REQUEST',
    'a chain in an expression': 'INVALID_REQUEST',
    'entries of a stage': 'INVALID_REQUEST',
    'steps of a window': 'INVALID_REQUEST',
    'nesting in a hash': 'NOT_SERIALIZABLE',
    'values that wait for a loop': 'BUFFER_OVERFLOW',
  },
  groups: { groups: 'TOO_MANY_GROUPS' },
  streams: {
    'a record': 'RECORD_TOO_LARGE',
    'a batch': 'BATCH_TOO_LARGE',
    'a batch of 100 GB': 'BATCH_TOO_LARGE',
    'a batch of many numbers': 'BATCH_TOO_LARGE',
    'a batch of long keys': 'BATCH_TOO_LARGE',
    'a record of shared parts': 'RECORD_TOO_LARGE',
    'a record for an appender': 'RECORD_TOO_LARGE',
    'nesting in a record': 'NOT_SERIALIZABLE',
    'the name of a stream': 'INVALID_NAME',
    producers: 'LIMIT_EXCEEDED',
    pins: 'LIMIT_EXCEEDED',
    'an HTTP body': 'BODY_TOO_LARGE',
    'nesting in an HTTP body': 'NOT_SERIALIZABLE',
  },
};

it.each([
  ['readers', 64],
  ['requests', 64],
  ['groups', 384],
  ['streams', 192],
])('rejects input past the limits of %s within a heap of %d MB', (area, heap) => {
  const args = [`--max-old-space-size=${heap}`, SCRIPT, ...Object.keys(EXPECTED_CODES[area])];
  const stdout = execFileSync(process.execPath, args, {
    cwd: createTempDirectory(),
    timeout: 40_000,
    encoding: 'utf8',
  });
  const { codes, megabytes } = JSON.parse(stdout);
  expect(codes).toEqual(EXPECTED_CODES[area]);
  // Buffers lie outside the heap.
  expect(megabytes).toBeLessThan(heap + 350);
});
