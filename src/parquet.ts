export { readParquet, type ParquetOptions } from './sources/parquet/parquet.ts';
