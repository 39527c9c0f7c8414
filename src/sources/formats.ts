/** The formats that `readRows` and a worker read. */
export type FileFormat = 'csv' | 'ndjson' | 'json' | 'parquet' | 'arrow' | 'xlsx';

export const FORMAT_NAMES = {
  csv: 'CSV',
  ndjson: 'NDJSON',
  json: 'JSON',
  parquet: 'Parquet',
  arrow: 'Arrow',
  xlsx: 'xlsx',
} as const;

/** Whether the records of `format` are runs of text, which can be copied to another file. */
export const isTextFormat = (format: FileFormat): boolean =>
  format === 'csv' || format === 'ndjson' || format === 'json';

export const FORMATS_BY_EXTENSION: ReadonlyMap<string, FileFormat> = /* @__PURE__ */ new Map([
  ['.csv', 'csv'],
  ['.tsv', 'csv'],
  ['.tab', 'csv'],
  ['.psv', 'csv'],
  ['.txt', 'csv'],
  ['.ndjson', 'ndjson'],
  ['.jsonl', 'ndjson'],
  ['.json', 'json'],
  ['.parquet', 'parquet'],
  ['.pq', 'parquet'],
  ['.arrow', 'arrow'],
  ['.arrows', 'arrow'],
  ['.feather', 'arrow'],
  ['.ipc', 'arrow'],
  ['.xlsx', 'xlsx'],
  ['.xlsm', 'xlsx'],
]);

export const COMPRESSION_EXTENSION = /\.(?:gz|zst)$/i;

/** Whether the extension of `name` is that of Zstandard. Any other compressed file is gzip. */
export const isZstdName = (name: string): boolean => /\.zst$/i.test(name);

/** Returns the lowercase extension of a file name or path, ignoring a trailing `.gz` or `.zst`. */
export function getFormatExtension(name: string): string {
  return /(?<=[^/\\])\.[^./\\]+$/.exec(name.replace(COMPRESSION_EXTENSION, ''))?.[0].toLowerCase() ?? '';
}

/** Returns the format that the extension of `name` implies. */
export function getFileFormat(name: string): FileFormat | undefined {
  return FORMATS_BY_EXTENSION.get(getFormatExtension(name));
}
