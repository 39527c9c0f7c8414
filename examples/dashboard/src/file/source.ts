import { TideError } from 'rx-tide';
import type { WorkerReadOptions } from 'rx-tide/worker';

type ReadOptions = Exclude<WorkerReadOptions, { since?: unknown }>;

/** The tables of a file that has several: the sheets of a workbook, or the arrays of a JSON object. */
interface TableList {
  readonly option: 'sheet' | 'rowsAt';
  readonly names: readonly string[];
}

export interface Source {
  readonly input: File | URL;
  readonly name: string;
  /** The reader's options that the user has chosen. */
  readonly read: ReadOptions;
  /** The labels of the choices that were applied to this table. None is offered twice. */
  readonly appliedChoices?: readonly string[];
  readonly tables?: TableList;
}

/** By `details.option` of an error: the values that may resolve it, under the labels of their buttons. */
const OPTION_CHOICES: Readonly<Record<string, Readonly<Record<string, ReadOptions>>>> = {
  centuryStart: { '1900s': { centuryStart: 1940 }, '2000s': { centuryStart: 1969 } },
  comment: { 'Skip lines that start with #': { comment: '#' } },
  dateOrder: {
    'Day first': { dateOrder: 'dmy' },
    'Month first': { dateOrder: 'mdy' },
    'Year first': { dateOrder: 'ymd' },
  },
  decimal: { '1,234.5': { decimal: '.' }, '1.234,5': { decimal: ',' } },
  delimiter: {
    Commas: { delimiter: ',' },
    Semicolons: { delimiter: ';' },
    Tabs: { delimiter: '\t' },
    Pipes: { delimiter: '|' },
  },
  encoding: {
    'Read as Windows-1252': { encoding: 'windows-1252' },
    'Read as Shift JIS': { encoding: 'shift_jis' },
  },
  escape: { 'A backslash escapes quotes': { escape: '\\' } },
  format: { 'Read as JSON': { format: 'json' }, 'Read as NDJSON': { format: 'ndjson' } },
  header: {
    'The first row is the header': { header: true },
    'The second line is': { header: 2 },
    'There is no header': { header: false },
  },
  quote: {
    'Quotes are ordinary text': { quote: false },
    'Cells are in "double quotes"': { quote: '"' },
    "Cells are in 'apostrophes'": { quote: "'" },
  },
  ragged: { 'Allow uneven rows': { ragged: true } },
  totalRow: { 'Skip totals': { totalRow: 'skip' }, 'Keep totals': { totalRow: 'keep' } },
  unitsRow: { 'Skip that row': { unitsRow: 'skip' }, 'Keep that row': { unitsRow: 'keep' } },
};

function getOptionChoices({ code, details }: TideError, read: ReadOptions): Record<string, ReadOptions> {
  const { option, column } = details;
  // This is an HTML, XML or PDF file, in which no line is a header.
  if (option === 'header' && code === 'MALFORMED_CSV') return {};
  if (option === 'types' && typeof column === 'string') {
    const setType = (type: 'text' | 'number'): ReadOptions => ({
      types: { ...(read.types as object), [column]: type },
    });
    return { [`“${column}” is text`]: setType('text'), [`“${column}” is a number`]: setType('number') };
  }
  return OPTION_CHOICES[String(option)] ?? {};
}

/** Returns `source` with another of its tables selected, and without the options of the previous one. */
export function selectTable({ input, name, read }: Source, tables: TableList, tableName: string): Source {
  return { input, name, tables, read: { format: read.format, [tables.option]: tableName } };
}

/** Returns the tables that `error` asks to choose from. */
export function getTableList(error: unknown): TableList | undefined {
  if (!(error instanceof TideError)) return undefined;
  const { option, sheets, arrayPaths } = error.details;
  const names = (sheets ?? arrayPaths) as string[] | undefined;
  return names?.length ? { option: option as TableList['option'], names: [...new Set(names)] } : undefined;
}

/** Returns the source that resolves `error`, if the file's content leaves the user nothing to choose. */
export function resolveError(error: unknown, source: Source): Source | undefined {
  const tables = getTableList(error);
  if (tables?.names.length === 1 && !source.tables) return selectTable(source, tables, tables.names[0]!);
  const format = error instanceof TideError && (error.details.format as ReadOptions['format']);
  return format && !source.read.format ? { ...source, read: { format } } : undefined;
}

/** Returns the sources that may resolve `error`, by the labels of their buttons. */
export function getSourceChoices(error: unknown, source: Source): [label: string, source: Source][] {
  if (!(error instanceof TideError)) return [];
  // A download can succeed the next time, and a local file cannot.
  if (error.code === 'READ_FAILED') return source.input instanceof URL ? [['Try again', { ...source }]] : [];
  const { read, appliedChoices = [] } = source;
  const tables = source.tables ? undefined : getTableList(error);
  if (tables) return tables.names.map((name) => [name, selectTable(source, tables, name)]);
  return Object.entries(getOptionChoices(error, read))
    .filter(([label]) => !appliedChoices.includes(label))
    .map(([label, options]) => [
      label,
      { ...source, read: { ...read, ...options }, appliedChoices: [...appliedChoices, label] },
    ]);
}
