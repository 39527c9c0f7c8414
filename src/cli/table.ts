import { createRequire } from 'node:module';
import type * as StringWidth from 'string-width';
import type { Row } from '../plan/request-types.ts';
import { escapeControls } from './output.ts';

export interface TableColumn {
  readonly name: string;
  /** A computed value, which is rounded for display. Keys and input values are never rounded. */
  readonly isComputed?: boolean;
}

/** Formats a batch of rows as lines. */
export type RowFormatter = (rows: readonly Row[], includeHeader: boolean) => string[];

/** The placeholder for an aggregate that is only available at the end. */
const PENDING = '…';
/** A wider cell is truncated, since every row is padded to the widest. */
const MAX_CELL_WIDTH = 100;

export function formatCount(count: number, noun: string): string {
  return `${count.toLocaleString('en-US')} ${noun}${count === 1 ? '' : 's'}`;
}

function formatCell(value: unknown): string {
  if (value == null) return '';
  return typeof value === 'object' ? JSON.stringify(value) : `${value as string}`;
}

const getCell = (row: Row, name: string): unknown => (Object.hasOwn(row, name) ? row[name] : undefined);

let stringWidth: typeof StringWidth | undefined;

/** The Unicode tables are loaded lazily, since they take a tenth of a short run. */
function getDisplayWidth(text: string): number {
  if (/^[ -~─…]*$/.test(text)) return text.length;
  stringWidth ??= createRequire(import.meta.url)('string-width') as typeof StringWidth;
  return stringWidth.default(text);
}

/** Returns `text` if it fits in `maxWidth` terminal columns, and otherwise a prefix and an ellipsis. */
export function truncateToWidth(text: string, maxWidth: number): string {
  if (text.length * 2 <= maxWidth) return text;
  // Zero-width characters must not make the result, or the time to measure it, unbounded.
  const prefix = text.slice(0, maxWidth * 8);
  if (prefix === text && getDisplayWidth(text) <= maxWidth) return text;
  let width = 0;
  return `${Array.from(prefix)
    .filter((char) => (width += getDisplayWidth(char)) < maxWidth)
    .join('')}…`;
}

const toDisplayText = (text: string): string => truncateToWidth(escapeControls(text), MAX_CELL_WIDTH);

/** Uses one number of decimals for a column, enough for three significant digits of its smallest fraction. */
function createNumberFormatter(values: readonly unknown[]): (value: unknown) => string {
  const fractions = values
    .filter((value) => typeof value === 'number')
    .filter((value) => !Number.isInteger(value));
  const minMagnitude = fractions.reduce((min, value) => Math.min(min, Math.abs(value)), Infinity);
  const decimals =
    fractions.length === 0 ? 0 : Math.min(Math.max(2 - Math.floor(Math.log10(minMagnitude)), 2), 6);
  return (value) => {
    if (typeof value !== 'number') return value === undefined ? PENDING : formatCell(value);
    return value !== 0 && Math.abs(value) < 1e-4 ? value.toExponential(2) : value.toFixed(decimals);
  };
}

/** Aligns rows in columns. Widths only grow, so the layout is stable across batches and redraws. */
export function createTextFormatter(columns: readonly TableColumn[]): RowFormatter {
  const names = columns.map(({ name }) => toDisplayText(name));
  const widths = names.map(getDisplayWidth);
  const isRightAligned = columns.map(({ isComputed = false }) => isComputed);

  function padCell(text: string, index: number): string {
    const padding = ' '.repeat(widths[index]! - getDisplayWidth(text));
    return isRightAligned[index] ? padding + text : text + padding;
  }

  return (rows, includeHeader) => {
    const cellsByColumn = columns.map(({ name, isComputed }, index) => {
      const values = rows.map((row) => getCell(row, name));
      const cells = values.map(isComputed ? createNumberFormatter(values) : formatCell).map(toDisplayText);
      widths[index] = cells.reduce((max, cell) => Math.max(max, getDisplayWidth(cell)), widths[index]!);
      isRightAligned[index] ||= values.some((value) => typeof value === 'number');
      return cells;
    });
    const header = includeHeader ? [names, widths.map((width) => '─'.repeat(width))] : [];
    const body = rows.map((_, rowIndex) => cellsByColumn.map((cells) => cells[rowIndex]!));
    return [...header, ...body].map((cells) => cells.map(padCell).join('  ').trimEnd());
  };
}

/** A spreadsheet evaluates a string with this prefix, unless an apostrophe precedes it. `-5` is only a number. */
const FORMULA_PREFIX = /^(?!-\d+(?:\.\d+)?$)(?=\s*[=+\-@＝＋－＠]|[\t\r])/;

function formatCsvCell(value: unknown): string {
  if (typeof value === 'number') return String(value);
  const text = formatCell(value).replace(FORMULA_PREFIX, "'");
  // A pipe may end at a terminal too. It keeps tabs and line breaks, which are data in a quoted cell.
  const escaped = process.stdout.isTTY ? escapeControls(text) : text.replace(/[^\t\r\n]+/g, escapeControls);
  return /[",;\t\r\n]|^ | $/.test(escaped) ? `"${escaped.replaceAll('"', '""')}"` : escaped;
}

export function createCsvFormatter(columns: readonly TableColumn[]): RowFormatter {
  return (rows, includeHeader) => [
    ...(includeHeader ? [columns.map(({ name }) => formatCsvCell(name)).join(',')] : []),
    // A single empty cell is quoted, because readers skip a blank line.
    ...rows.map((row) => columns.map(({ name }) => formatCsvCell(getCell(row, name))).join(',') || '""'),
  ];
}
