export type { ReaderOptions } from './bytes/reader.ts';
export type { ReaderInput } from './bytes/to-input.ts';
export { csv, type CsvRow } from './csv/csv.ts';
export type { ColumnType, CsvOptions } from './csv/options.ts';
export { json } from './json/json.ts';
export { ndjson } from './json/ndjson.ts';
export type { JsonRow } from './json/parse.ts';
