export { readArrow, type ArrowOptions } from './sources/arrow/arrow.ts';
