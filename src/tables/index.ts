export type { Change } from './changes.ts';
export { createTable } from './create-table.ts';
export type { CrossfilterFilters } from './crossfilter.ts';
export type { QueryOptions } from './table-backend.ts';
export type { Retention, TableOptions } from './table-options.ts';
export type { CrossfilterResult, JoinOptions, QueryChunk, Table } from './table.ts';
