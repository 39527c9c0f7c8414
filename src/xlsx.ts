export { readXlsx, type XlsxOptions } from './sources/xlsx/xlsx.ts';
