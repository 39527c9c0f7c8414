export type { FileFormat } from '../formats.ts';
export type { ReadRowsOptions } from './read-rows.ts';
