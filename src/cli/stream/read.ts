import { deriveResults } from '../../core/source.ts';
import { iterate } from '../../operators/iterate.ts';
import { SEPARATOR, type Batch } from '../../stores/batch.ts';
import { createAbortedError } from '../../stores/state-machine/context.ts';
import type { Store } from '../../stores/store.ts';
import { escapeControls, printLines } from '../output.ts';

export interface ReadFlags {
  readonly after?: number;
  readonly since?: number;
  readonly limit?: number;
  readonly follow?: boolean;
  readonly records?: boolean;
}

/** Bodies are printed as stored, without parsing, so that no large number is rounded. */
function formatBatch({ first, kind, time, producer, text }: Batch, includeMetadata: boolean): string[] {
  const bodies = text.replace(/[\t\r]/g, ' ').split(SEPARATOR);
  if (!includeMetadata) return bodies;
  const { id: producerId, attempt, sequence } = producer ?? {};
  const metadata = JSON.stringify({ kind, time, producerId, attempt, sequence }).slice(1);
  return bodies.map((body, index) => `{"offset":${first + index},"body":${body},${metadata}`);
}

export async function printRecords({ driver }: Store, name: string, flags: ReadFlags): Promise<void> {
  const { after, since, follow, records = false } = flags;
  const description = follow ? undefined : await driver.run(name, { type: 'describe' });
  const range = { after, since, id: description?.id, through: description && description.head - 1 };
  let remainingCount = flags.limit ?? Infinity;
  const responses = deriveResults({ pausable: true }, (paused) => driver.read(name, range, paused));
  for await (const { batches } of iterate(responses)) {
    const lines = batches.flatMap((batch) => formatBatch(batch, records)).slice(0, remainingCount);
    await printLines(lines.map(escapeControls));
    if ((remainingCount -= lines.length) === 0) return;
  }
  if (description?.error !== undefined) throw createAbortedError(name, description.error, description.head);
}
