import { checkJson } from '../../core/canonical.ts';
import { getErrorMessage, TideError } from '../../core/errors.ts';
import { checkSizes } from '../../stores/limits.ts';
import { checkName } from '../../stores/names.ts';
import { WriteBuffer } from '../../stores/write-buffer.ts';
import type { Store } from '../../stores/store.ts';
import { printJsonLines } from '../output.ts';
import { readInputLines } from './input-lines.ts';

/** Validates `text` and returns it on one line. It is not reserialized, so no large number is rounded. */
function toBody(text: string): string {
  try {
    checkJson(JSON.parse(text), 'body');
  } catch (cause) {
    const message = `Expected one JSON value, such as {"id":1} or "text" in its quotes. ${getErrorMessage(cause)}`;
    throw new TideError('INVALID_BODY', message, {}, { cause });
  }
  // Valid JSON has these only between its tokens.
  return text.replace(/[\t\r\n]/g, ' ').trim();
}

/** Appends `values` as one batch or, without any, the lines of standard input up to the first invalid one. */
export async function appendRecords(
  { driver }: Store,
  name: string,
  values: string[],
  kind?: string,
): Promise<void> {
  checkName(name);
  const { limits } = driver;
  let count = 0;
  let firstOffset: number | undefined;
  let lastOffset: number | undefined;
  const writeBatch = async (bodies: readonly string[]): Promise<void> => {
    const result = await driver.run(name, { type: 'append', bodies, kind });
    firstOffset ??= result.firstOffset;
    lastOffset = result.lastOffset;
    count += bodies.length;
  };

  if (values.length > 0) await writeBatch(values.map(toBody));
  else {
    const buffer = new WriteBuffer(writeBatch, () => limits.maxBatchBytes);
    let lineNumber = 0;
    try {
      for await (const lines of readInputLines(limits.maxRecordBytes)) {
        for (const text of lines) {
          lineNumber++;
          checkSizes(name, [text.trimEnd()], limits);
          if (text.trim() !== '') buffer.add(toBody(text));
        }
        if (buffer.failure ?? buffer.backpressure.paused.value) await buffer.flush();
      }
      await buffer.flush();
    } catch (inputError) {
      await buffer.flush().catch(() => {});
      const cause = buffer.failure?.error ?? inputError;
      const isTideError = cause instanceof TideError;
      const location = buffer.failure ? '' : `${isTideError ? 'Line' : 'After line'} ${lineNumber}: `;
      const message = `${location}${getErrorMessage(cause).replace(/\.?$/, '.')} Records appended before this: ${count}.`;
      throw new TideError(isTideError ? cause.code : 'INVALID_BODY', message, { count }, { cause });
    }
  }
  await printJsonLines([{ count, firstOffset, lastOffset }]);
}
