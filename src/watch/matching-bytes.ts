import { concatWith, defer, filter, map, type Observable } from 'rxjs';
import { untilAborted } from '../core/signal.ts';
import { deriveResults, describeSource } from '../core/source.ts';
import type { Selector } from '../requests/predicate.ts';
import type { BatchPage } from '../core/record-batch.ts';
import type { RawOpenOptions } from '../sources/bytes/reader.ts';
import type { FileFormat } from '../sources/formats.ts';
import { assertNoUnknownFields } from './unknown-fields.ts';

/** Emits the bytes of a file that contains only the matching records of `rows`, unchanged. */
export function selectMatchingBytes(
  rows: Observable<unknown>,
  format: FileFormat,
  selector: Selector,
  signal: AbortSignal | undefined,
  onRows: (rowCount: number) => void,
): Observable<Uint8Array> {
  const source = describeSource(rows as Observable<BatchPage>);
  // The bytes of a CSV or NDJSON record include its line break.
  const encodeIfJson = (text: string): Buffer => Buffer.from(format === 'json' ? text : '');
  const separator = encodeIfJson(',\n');

  return deriveResults(source, (paused) => {
    let prefix = encodeIfJson('\n');

    /** Always copies, since the reader reuses its buffer for the next page. */
    function encodePage(page: BatchPage): Uint8Array {
      const parts: Uint8Array[] = page.batch?.preamble ? [page.batch.preamble] : [];
      const indexes = selector.select(page);
      for (const index of indexes) {
        if (prefix.length > 0) parts.push(prefix);
        parts.push(page.batch!.getBytes!(index));
        prefix = separator;
      }
      onRows(indexes.length);
      return Buffer.concat(parts);
    }

    const suffix = defer(() => {
      assertNoUnknownFields(selector.issues());
      return [encodeIfJson('\n]\n')];
    });
    const options: RawOpenOptions = { raw: true, columns: selector.fields, paused };
    return source.open(options).pipe(
      untilAborted(signal),
      map(encodePage),
      concatWith(suffix),
      filter(({ length }) => length > 0),
    );
  });
}
