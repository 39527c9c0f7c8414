import type { TideError } from '../../core/errors.ts';
import { setField } from '../../core/field-access.ts';
import type { SourceLocation } from '../../core/record-batch.ts';
import { createLocatedError } from '../bytes/text.ts';
import { deduplicateNames } from '../tabular/names.ts';
import { createJsonError, type JsonRow } from './parse.ts';

const isWord = (cell: unknown): boolean => typeof cell === 'string' && Number.isNaN(Number(cell));
const isNumeric = (cell: unknown): boolean =>
  typeof cell === 'number' || (typeof cell === 'string' && /^-?\d+(?:\.\d+)?$/.test(cell));

export const mayBeHeader = (value: unknown): value is string[] =>
  Array.isArray(value) && value.length > 0 && value.every(isWord);

/** Throws `AMBIGUOUS_INPUT` if an array of words precedes an array with a number: it may be a header or a row. */
export function assertNoHeader([first, second]: readonly unknown[], location: SourceLocation): void {
  if (!mayBeHeader(first) || !Array.isArray(second) || second.length > first.length) return;
  if (!second.some(isNumeric)) return;
  throw createLocatedError('AMBIGUOUS_INPUT', location, 'the first element looks like column names.', {
    option: 'header',
    hint: 'Set header: true to create records with them, or header: false to keep every array as a row.',
  });
}

export function parseHeader(header: unknown, location: SourceLocation): string[] {
  if (Array.isArray(header)) return deduplicateNames(header.map((name) => String(name ?? '').trim()));
  throw createJsonError(location, 'this element is not an array of names.', 'header', 'Omit header.');
}

/**
 * Replaces each array in `values` with a record, padding short arrays with null. At an element that does not fit
 * `names`, it truncates `values` and returns the error.
 */
export function convertToRecords(
  values: unknown[],
  names: readonly string[],
  getLocation: (index: number) => SourceLocation,
): TideError | undefined {
  for (const [index, cells] of values.entries()) {
    if (!Array.isArray(cells) || cells.length > names.length) {
      values.length = index;
      const problem = `this element must be an array of at most ${names.length} cells, the width of the header.`;
      return createJsonError(getLocation(index), problem);
    }
    const row: JsonRow = {};
    names.forEach((name, column) => setField(row, name, cells[column] ?? null));
    values[index] = row;
  }
  return undefined;
}
