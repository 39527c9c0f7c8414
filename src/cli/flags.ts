import { InvalidArgumentError, Option, type Command } from 'commander';
import type { RunOptions } from '../engine/execute.ts';
import type { RequestLimits } from '../plan/limits.ts';
import { FORMAT_NAMES } from '../sources/formats.ts';
import type { ReadRowsOptions } from '../sources/node/read-rows.ts';

/** The parsed flags of the commands that read a file. Each reader option is a flag of the same name. */
export interface Flags extends Omit<ReadRowsOptions, 'types'> {
  readonly types?: readonly string[];
  readonly fields?: readonly string[];
  readonly request?: string;
  readonly where?: string;
  readonly groupBy?: readonly string[];
  readonly agg?: readonly string[];
  readonly sort?: readonly string[];
  readonly limit?: number;
  readonly columns?: readonly string[];
  readonly timeZone?: string;
  readonly onInvalid?: string;
  readonly maxGroups?: number;
  readonly maxValues?: number;
  readonly memoryBytes?: number;
  readonly key?: readonly string[];
  readonly join?: string;
  readonly on?: readonly string[];
  readonly as?: string;
  readonly joinKey?: readonly string[];
  readonly threads?: number | 'auto';
  readonly json?: true;
  readonly stream?: true;
  readonly csv?: true;
}

/** Splits at commas, except inside parentheses or backticks. */
export function splitList(text: string): string[] {
  const items = [''];
  let [depth, isQuoted] = [0, false];
  for (const char of text) {
    if (char === '`') isQuoted = !isQuoted;
    else if (!isQuoted && (char === '(' || char === ')')) depth += char === '(' ? 1 : -1;
    if (char === ',' && depth <= 0 && !isQuoted) items.push('');
    else items[items.length - 1] += char;
  }
  return items.map((item) => item.trim()).filter(Boolean);
}

/** Parses a flag that takes a list and can be repeated. */
export function appendList(text: string, previous: readonly string[] = []): string[] {
  return [...previous, ...splitList(text)];
}

/** Combines repeated conditions with `&&`. */
export function appendCondition(text: string, previous?: string): string {
  return previous?.trim() ? `(${previous}) && (${text})` : text;
}

export function parseInteger(text: string): number {
  const value = Number(text);
  if (text.trim() === '' || !Number.isSafeInteger(value) || value < 0)
    throw new InvalidArgumentError('Expected an integer, 0 or more.');
  return value;
}

function parseHeader(text: string): ReadRowsOptions['header'] {
  if (text === 'true' || text === 'false') return text === 'true';
  return /^\d+$/.test(text) ? Number(text) : text.split(',');
}

const parseDelimiter = (text: string): string => (text === 'tab' || text === '\\t' ? '\t' : text);

const createChoice = (flags: string, description: string, ...choices: string[]): Option =>
  new Option(flags, description).choices(choices);

const READER_FLAGS = [
  createChoice('--format <format>', 'default: by extension, and csv for -', ...Object.keys(FORMAT_NAMES)),
  new Option('--encoding <name>', 'such as windows-1252 or shift_jis (default: utf-8)'),
  new Option('--delimiter <char>', "a character, or 'tab'").argParser(parseDelimiter),
  new Option('--quote <char>', "the character that encloses cells, or 'false'").argParser(
    (text) => text !== 'false' && text,
  ),
  new Option('--escape <char>', 'the character that escapes a quote, such as a backslash'),
  new Option('--comment <char>', 'the first character of lines to skip'),
  new Option('--header <header>', "'true', 'false', a line number, or column names").argParser(parseHeader),
  createChoice('--decimal <char>', 'the decimal separator', '.', ','),
  createChoice('--date-order <order>', 'for dates such as 03/04/2024', 'dmy', 'mdy', 'ymd'),
  new Option('--century-start <year>', 'the earliest year that two digits can mean').argParser(parseInteger),
  new Option('--types <types>', "'text' for all columns, or 'zip=text,day=date'").argParser(appendList),
  new Option('--ragged', 'allow rows with too many or too few cells'),
  createChoice('--total-row <action>', 'for a row that totals the others', 'skip', 'keep'),
  createChoice('--units-row <action>', 'for a row of units under the header', 'skip', 'keep'),
  new Option('--rows-at <key>', "the path of the array in a JSON object: 'data', or 'response.docs'"),
  createChoice('--on-malformed <action>', 'for an NDJSON line that is not valid JSON', 'error', 'skip'),
  new Option('--sheet <name>', 'the sheet of a workbook'),
  new Option('--max-inflated-bytes <bytes>', 'the maximum decompressed size of a sheet').argParser(
    parseInteger,
  ),
  new Option('--max-record-bytes <bytes>', 'the maximum size of a record').argParser(parseInteger),
];

function parseTypes(types: readonly string[]): unknown {
  if (types.length === 1 && !types[0]!.includes('=')) return types[0];
  return Object.fromEntries(types.map((entry) => entry.split(/=(?=[^=]*$)/)));
}

/** Returns the reader options that are set in `flags`. */
export function getReaderOptions(flags: Flags): ReadRowsOptions {
  const values = Object.entries({ ...flags, types: flags.types && parseTypes(flags.types) });
  const names = READER_FLAGS.map((option) => option.attributeName());
  return Object.fromEntries(values.filter(([name, value]) => names.includes(name) && value !== undefined));
}

export function getLimits({ maxGroups, maxValues, memoryBytes }: Flags): RequestLimits {
  return { groups: maxGroups, bufferedValues: maxValues, memoryBytes };
}

/** Returns the options of a command that runs requests over a file. */
export function getRunOptions(flags: Flags): RunOptions {
  return { limits: getLimits(flags), threads: flags.threads ?? 'auto' };
}

export const THREADS_FLAG = new Option(
  '--threads <count>',
  'the number of threads that scan the file (default: auto, by its size)',
).argParser((text) => (text === 'auto' ? text : parseInteger(text)));

export function addRequestFlags(command: Command): Command {
  command
    .optionsGroup('Request:')
    .option('-r, --request <json>', 'a request, as JSON or a file path; the flags below add to it')
    .option('-g, --group-by <keys>', "fields, 'month(day)', 'range(price, 10)', 'quantile(x, 4)'", appendList)
    .option('-a, --agg <aggregates>', "'count', 'mean(price)', 'p95=percentile(ms, 95)'", appendList)
    .option('-s, --sort <columns>', "'region', or 'count:desc'", appendList)
    .option('-n, --limit <rows>', 'the maximum number of result rows', parseInteger)
    .option('--columns <names>', 'the result columns', appendList);
  return addFilterFlags(command);
}

export function addFilterFlags(command: Command): Command {
  return command
    .option('-w, --where <expression>', `a row filter: 'price > 0 && region in ["CA"]'`, appendCondition)
    .option('--time-zone <name>', 'the zone in which instants become dates (default: UTC)')
    .addOption(createChoice('--on-invalid <action>', 'for an invalid value (default: fail)', 'fail', 'skip'));
}

export function addLimitFlags(command: Command): Command {
  return command
    .optionsGroup('Limits:')
    .option('--memory-bytes <bytes>', 'limits.memoryBytes (default: 2147483648)', parseInteger)
    .option('--max-groups <count>', 'limits.groups (default: 2000000)', parseInteger)
    .option('--max-values <count>', 'limits.bufferedValues (default: 100000000)', parseInteger);
}

export function addReaderFlags(command: Command): Command {
  command.optionsGroup('Reader options, which override detection:');
  for (const option of READER_FLAGS) command.addOption(option);
  return command;
}
