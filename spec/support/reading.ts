import { lastValueFrom, type Observable } from 'rxjs';
import { getCell } from '../../src/core/columns.ts';
import { describeSource } from '../../src/core/source.ts';

/** Streams a string or bytes in chunks whose sizes cycle through `sizes`. */
export function createChunkedStream(content: string | Uint8Array, sizes: number[]) {
  const bytes = typeof content === 'string' ? new TextEncoder().encode(content) : content;
  let [position, chunkIndex] = [0, 0];
  return new ReadableStream<Uint8Array>({
    pull(controller) {
      if (position >= bytes.length) return controller.close();
      controller.enqueue(bytes.slice(position, (position += sizes[chunkIndex++ % sizes.length])));
    },
  });
}

/** Collects everything that a read emits, copied from each page during its delivery, and the error if it fails. */
export function readAll(source: Observable<any>, options: any = {}) {
  const result: any = { rows: [], offsets: [], cells: [], lines: [], raw: [], pages: [] };
  const decode = (bytes) => Buffer.from(bytes).toString();
  return new Promise<any>((resolve) => {
    describeSource(source)
      .open(options)
      .subscribe({
        next(page) {
          const { preamble, getColumn, getLocation, getBytes } = page.batch ?? {};
          result.pages.push(page);
          result.rows.push(...page.values);
          if (preamble) result.preamble = decode(preamble);
          const columns = getColumn && options.columns.map(getColumn);
          for (let index = 0; index < page.offsets.length; index++) {
            result.offsets.push(page.offsets[index]);
            if (columns) result.cells.push(columns.map((column) => getCell(column, index)));
            if (getLocation) result.lines.push(getLocation(index).line);
            if (getBytes) result.raw.push(decode(getBytes(index)));
          }
        },
        error: (error) => resolve({ ...result, error }),
        complete: () => resolve(result),
      });
  });
}

export async function collectRows(source: Observable<any>) {
  const { rows, error } = await readAll(source);
  if (error) throw error;
  return rows;
}

export async function getReadError(source: Observable<any>, options = {}) {
  return (await readAll(source, options)).error;
}

export const getIdentity = (source: Observable<any>) => lastValueFrom(describeSource(source).identity!());

export const lines = (count: number, createLine: (index: number) => string) =>
  Array.from({ length: count }, (_, index) => `${createLine(index)}\n`).join('');
