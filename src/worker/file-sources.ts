import { catchError, concatMap, defer, finalize, type Observable } from 'rxjs';
import { canonicalHash } from '../core/canonical.ts';
import type { BatchPage } from '../core/record-batch.ts';
import { checkArgument } from '../core/options.ts';
import { createSource, describeSource, type SourceDescriptor, type OpenOptions } from '../core/source.ts';
import type { ReaderInput } from '../sources/bytes/to-input.ts';
import { toRangeInput } from '../sources/columnar/range-input.ts';
import { getFileFormat, isTextFormat } from '../sources/formats.ts';
import { createFormatReader, FORMAT_VALIDATORS } from '../sources/readers.ts';
import type { FileOptions, SerializedInput } from './inputs.ts';
import type { ColumnCache } from './column-cache.ts';

type Reader = SourceDescriptor<BatchPage>;

function createReader(
  input: ReaderInput,
  name: string,
  { format: explicitFormat, ...options }: FileOptions,
): Reader {
  const format = explicitFormat ?? getFileFormat(name) ?? 'csv';
  checkArgument('read', 'format', format, FORMAT_VALIDATORS.format);
  return describeSource<BatchPage>(createFormatReader('read', format, toRangeInput('read', input), options));
}

/** Opens files and URLs as sources whose decoded columns are cached. */
export class FileSources {
  /** By file id and cache key. A reader memoizes its file's hash, which costs a full read. */
  private readonly readers = new Map<string, Map<string, Reader>>();
  private readonly cache: ColumnCache;

  constructor(cache: ColumnCache) {
    this.cache = cache;
  }

  open(input: Exclude<SerializedInput, { address: unknown }>): Observable<BatchPage> {
    return 'blob' in input ? this.openBlob(input) : this.openUrl(input.href, input.read);
  }

  release(fileId: string): void {
    for (const key of this.readers.get(fileId)?.keys() ?? []) this.cache.evict(key);
    this.readers.delete(fileId);
  }

  private openBlob({
    blob,
    name,
    fileId,
    read,
  }: Extract<SerializedInput, { blob: Blob }>): Observable<BatchPage> {
    // Created first, because that validates the options.
    const newReader = createReader(name ? new File([blob], name) : blob, name ?? '', read);
    const key = getCacheKey(fileId, read);
    const readers = this.readers.get(fileId) ?? new Map<string, Reader>();
    const reader = readers.get(key) ?? newReader;
    this.readers.set(fileId, readers.set(key, reader));
    return createSource({ ...reader, open: (options) => this.cache.read(key, options, reader) });
  }

  /** The content of a URL can change, so it is requested each time, and its columns are cached under its ETag. */
  private openUrl(href: string, read: FileOptions): Observable<BatchPage> {
    const url = new URL(href);
    const urlReader = createReader(url, url.pathname, read);
    // Range requests read less than a cache miss would.
    if (!isTextFormat(read.format ?? getFileFormat(url.pathname) ?? 'csv')) return createSource(urlReader);
    const open = (options: OpenOptions): Observable<BatchPage> =>
      defer(() => {
        const controller = new AbortController();
        return defer(() => fetch(href, { signal: controller.signal })).pipe(
          // The reader repeats the request, and reports its failure.
          catchError(() => [undefined]),
          concatMap((response) => {
            if (!response) return urlReader.open(options);
            const reader = createReader(response, url.pathname, read);
            const etag = response.ok ? response.headers.get('etag') : null;
            if (etag === null) return reader.open(options);
            const key = getCacheKey(`${response.url} ${etag}`, read);
            return this.cache.read(key, options, reader, () => controller.abort());
          }),
          finalize(() => controller.abort()),
        );
      });
    return createSource({ ...urlReader, open });
  }
}

function getCacheKey(content: string, read: FileOptions): string {
  return canonicalHash('columns', [content, { ...read, maxRecordBytes: String(read.maxRecordBytes) }]);
}
