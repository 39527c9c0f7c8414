import type { Payload, PayloadCodec, SerializationContext } from '@temporalio/common';
import { LRUCache } from 'lru-cache';
import type { Store } from '../../../stores/index.ts';
import { CLAIM_CHECK_PREFIX, type ClaimCheck } from '../workflow/protocol.ts';
import { loadRecords } from './claim-checks.ts';

const PREFIX = Buffer.from(CLAIM_CHECK_PREFIX);
const LINE_BREAK = 10;

/**
 * Returns the payload's bytes if it is a claim check. Only a Local Activity returns one, so a client cannot forge
 * it.
 */
function getClaimCheckBytes(
  { data }: Payload,
  context: SerializationContext | undefined,
): Buffer | undefined {
  if (context?.type !== 'activity' || !context.isLocal || !data) return undefined;
  const bytes = Buffer.from(data.buffer, data.byteOffset, data.length);
  return bytes.subarray(0, PREFIX.length).equals(PREFIX) ? bytes : undefined;
}

/** Removes the records from a claim check before it enters History, and restores them for the workflow. */
export class RecordsCodec implements PayloadCodec {
  /** A first execution decodes what was just encoded, so this cache saves it a second read of the store. */
  private readonly recentlyEncoded = new LRUCache<string, Buffer>({
    maxSize: 64 * 2 ** 20,
    sizeCalculation: (bytes) => bytes.length,
    ttl: 60_000,
  });
  private readonly store: Store;

  constructor(store: Store) {
    this.store = store;
  }

  async encode(payloads: Payload[], context?: SerializationContext): Promise<Payload[]> {
    return payloads.map((payload) => {
      const bytesWithRecords = getClaimCheckBytes(payload, context);
      if (!bytesWithRecords?.includes(LINE_BREAK)) return payload;
      const claimCheck = bytesWithRecords.subarray(0, bytesWithRecords.indexOf(LINE_BREAK));
      this.recentlyEncoded.set(claimCheck.toString(), bytesWithRecords);
      return { ...payload, data: claimCheck };
    });
  }

  decode(payloads: Payload[], context?: SerializationContext): Promise<Payload[]> {
    return Promise.all(
      payloads.map(async (payload) => {
        const claimCheck = getClaimCheckBytes(payload, context);
        if (!claimCheck || claimCheck.includes(LINE_BREAK)) return payload;
        return { ...payload, data: await this.rehydrate(claimCheck.toString()) };
      }),
    );
  }

  private async rehydrate(claimCheck: string): Promise<Buffer> {
    const bytesWithRecords = this.recentlyEncoded.get(claimCheck);
    this.recentlyEncoded.delete(claimCheck);
    if (bytesWithRecords) return bytesWithRecords;
    const records = await loadRecords(
      this.store,
      JSON.parse(claimCheck.slice(CLAIM_CHECK_PREFIX.length)) as ClaimCheck,
    );
    return Buffer.from(`${claimCheck}\n${JSON.stringify(records)}`);
  }
}
