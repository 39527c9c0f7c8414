import { lastValueFrom, filter, tap, timeout } from 'rxjs';
import { getErrorMessage } from '../../../core/errors.ts';
import { getRecords, parseBodies } from '../../../stores/batch.ts';
import type { Store, StreamRecord } from '../../../stores/index.ts';
import { StreamReplayError } from '../workflow/failures.ts';
import { CLAIM_CHECK_PREFIX, type ReadOutcome, type ClaimCheck } from '../workflow/protocol.ts';
import { hashString } from './metadata.ts';
import { toRanges, toReadBatches } from './ranges.ts';

/** Half of the default workflow task timeout, so that the task fails with a cause before it times out. */
const STORE_TIMEOUT_MS = 5000;

/** Hashes named fields in a fixed order, so that adding a field to records does not invalidate old Histories. */
function computeDigest(records: readonly StreamRecord[]): string {
  const rows = records.map(({ offset, kind, time, producerId, attempt, sequence, body }) => [
    offset,
    kind,
    time,
    producerId,
    attempt,
    sequence,
    body,
  ]);
  return hashString(JSON.stringify(rows));
}

export function createClaimCheck(
  stream: string,
  outcome: ReadOutcome,
  records: readonly StreamRecord[],
): ClaimCheck {
  const ranges = toRanges(records.map(({ offset }) => offset));
  return { ...outcome, stream, ranges, digest: computeDigest(records) };
}

export function encodeClaimCheck(claimCheck: ClaimCheck, records: readonly StreamRecord[]): Uint8Array {
  return new TextEncoder().encode(
    `${CLAIM_CHECK_PREFIX}${JSON.stringify(claimCheck)}\n${JSON.stringify(records)}`,
  );
}

/** Release 0.1.0 rounded an integer that a double cannot represent, and its Histories have the digests of those bodies. */
function parseRoundedBodies(text: string): unknown[] {
  return JSON.parse(`[${text}]`) as unknown[];
}

async function readBatch(
  store: Store,
  name: string,
  offsets: number[],
  parse: typeof parseBodies,
  output: StreamRecord[],
): Promise<void> {
  const range = { after: offsets[0]! - 1, through: offsets.at(-1)! };
  let next = 0;
  await lastValueFrom(
    store.driver.read(name, range).pipe(
      filter(({ batches, behind }) => batches.length > 0 || !behind),
      timeout({
        each: STORE_TIMEOUT_MS,
        with: () => Promise.reject(new Error('the store did not respond.')),
      }),
      tap(({ batches, behind, lastOffset }) => {
        for (const record of getRecords(batches, parse)) {
          if (record.offset !== offsets[next]) continue;
          output.push(record);
          next++;
        }
        if (!behind && lastOffset < range.through) throw new Error(`record ${lastOffset + 1} is missing.`);
      }),
    ),
  );
}

/** Reads the records that a claim check refers to, and verifies their count and digest. */
export async function loadRecords(store: Store, claimCheck: ClaimCheck): Promise<StreamRecord[]> {
  const hint = 'The workflow resumes when the original records are restored.';
  let records: StreamRecord[] = [];
  for (const parse of [parseBodies, parseRoundedBodies]) {
    records = [];
    try {
      for (const offsets of toReadBatches(claimCheck.ranges))
        await readBatch(store, claimCheck.stream, offsets, parse, records);
    } catch (cause) {
      throw new StreamReplayError(claimCheck.stream, `${getErrorMessage(cause)} ${hint}`, cause as Error);
    }
    if (records.length === claimCheck.count && computeDigest(records) === claimCheck.digest) return records;
  }
  const range = `records ${records[0]?.offset} to ${records.at(-1)?.offset}`;
  throw new StreamReplayError(
    claimCheck.stream,
    `${range} differ from those that the workflow read. ${hint}`,
  );
}
