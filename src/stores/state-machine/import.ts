import type { ImportCommand } from '../driver.ts';
import { createRangeError, createStreamError, getStateOrInitial, type Context } from './context.ts';
import { restorePins } from './pins.ts';
import { addRecords, splitPayload } from './records.ts';

function startImport(
  context: Context,
  importId: string,
  { id, floor }: NonNullable<ImportCommand['start']>,
): void {
  const { transaction, name } = context;
  if (transaction.state?.importId !== undefined) transaction.deleteStream();
  if (transaction.state) {
    throw createStreamError(
      name,
      'SETTINGS_CONFLICT',
      'already exists. Delete it, or import under another name.',
    );
  }
  transaction.state = { ...getStateOrInitial(context), id, floor, head: floor, importId };
}

function finishImport({ transaction, now }: Context, finish: NonNullable<ImportCommand['finish']>): void {
  const { settings, closed, error, token, producers, pins } = finish;
  for (const producer of producers) transaction.setValue('producers', producer.id, producer);
  restorePins(transaction, pins);
  const fields = { settings, closed, error, token, producers: producers.length, usedAt: now };
  transaction.updateState({ ...fields, implicit: finish.implicit || undefined, importId: undefined });
}

/** Runs one step of an import. The settings apply from the last step, so nothing expires before that. */
export function importRecords(context: Context, command: ImportCommand): null {
  const { transaction, name } = context;
  const { importId, start, bodies = [], batches = [], finish } = command;
  const floor = start?.floor ?? transaction.state?.floor ?? 0;
  const head = (start?.floor ?? transaction.state?.head ?? 0) + bodies.length;
  const invalidPin = finish?.pins.find(({ offset }) => offset < floor || offset > head);
  if (invalidPin)
    throw createRangeError(name, transaction.state, `cannot be pinned at offset ${invalidPin.offset}`);
  if (start) startImport(context, importId, start);
  if (transaction.state?.importId !== importId) {
    throw createStreamError(
      name,
      'SETTINGS_CONFLICT',
      'was deleted, or is being imported by another process.',
    );
  }
  let bodyIndex = 0;
  for (const { count, time, kind, producer } of batches) {
    const contents = splitPayload({ bodies: bodies.slice(bodyIndex, (bodyIndex += count)), kind });
    addRecords({ ...context, now: time }, transaction.state, contents, false, producer);
  }
  if (finish) finishImport(context, finish);
  return null;
}
