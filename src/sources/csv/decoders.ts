import { createDateParser, createNumberParser, parseBoolean, type CellParser } from './cell-parsers.ts';
import type { CsvColumn } from './dialect.ts';
import { NumberDecoder, type Decoder } from './number-decoder.ts';
import type { CsvOptions } from './options.ts';
import { TextColumnDecoder } from './text-decoder.ts';

export interface DecoderOptions {
  /** True if the `types` option sets the type of the column. */
  readonly hasExplicitType: boolean;
  /** True if the consumer groups by the column. */
  readonly isGroupKey: boolean;
  readonly maxDictionaryBytes: number;
}

export function createDecoder(
  column: CsvColumn,
  index: number,
  options: CsvOptions,
  { hasExplicitType, isGroupKey, maxDictionaryBytes }: DecoderOptions,
): Decoder {
  const { type } = column;
  if (type === 'text') return new TextColumnDecoder(index, (cell) => cell, maxDictionaryBytes);
  if (type === 'boolean') return new TextColumnDecoder(index, parseBoolean, maxDictionaryBytes);
  if (type === 'date')
    return new TextColumnDecoder(
      index,
      createDateParser(column, options, hasExplicitType),
      maxDictionaryBytes,
    );
  let parse: CellParser = createNumberParser(
    column,
    type === 'unknown' || options.decimal !== undefined,
    hasExplicitType,
  );
  if (type === 'unknown') {
    const parsers = [parse, parseBoolean, createDateParser(column, options, false)];
    parse = (cell, records, row) =>
      parsers.reduce<unknown>((value, next) => (value === cell ? next(cell, records, row) : value), cell);
  }
  if (!isGroupKey || hasExplicitType) return new NumberDecoder(column, index, parse, false);
  // As a key, a hexadecimal id such as 12e3 must stay apart from 12000.
  const parseKey: CellParser = (cell, records, row) =>
    /^\d\d+e\d+$/i.test(cell) ? cell : parse(cell, records, row);
  return new NumberDecoder(column, index, parseKey, true);
}

/** Returns a decoder for total detection, which parses the numbers of any column and never fails. */
export function createLenientNumberDecoder(column: CsvColumn, index: number): NumberDecoder {
  const { decimal, unit } = column.numberFormat!;
  const lenientColumn = { ...column, numberFormat: { decimal: decimal ?? '.', thousands: true, unit } };
  return new NumberDecoder(lenientColumn, index, createNumberParser(lenientColumn, true, true), false);
}
