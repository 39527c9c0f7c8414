import {
  predict,
  type AggregateSpec,
  type GrouperSpec,
  type InferredColumn,
  type TideRequest,
} from 'rx-tide';

export const DATE_UNITS = ['day', 'month', 'year'] as const;

export interface Group {
  readonly field: string;
  readonly unit?: (typeof DATE_UNITS)[number];
  /** The unit of a date that is written as a number. */
  readonly epoch?: 's' | 'ms' | undefined;
}

export const OPERATIONS = {
  sum: { label: 'Total', spec: { op: 'sum' } },
  mean: { label: 'Mean', spec: { op: 'mean' } },
  median: { label: 'Median', spec: { op: 'median' } },
  p95: { label: 'p95', spec: { op: 'approxPercentile', p: 95 } },
  min: { label: 'Min', spec: { op: 'min' } },
  max: { label: 'Max', spec: { op: 'max' } },
  distinct: { label: 'Distinct', spec: { op: 'approxDistinct' } },
} as const;

export interface Measure {
  readonly operation: keyof typeof OPERATIONS;
  readonly field: string;
}

/** The state of the controls. */
export interface Query {
  readonly groups: readonly Group[];
  readonly measures: readonly Measure[];
  readonly where: string;
  readonly skipInvalid: boolean;
}

/** The number of groups that one request shows. It asks for one more, to find out whether others follow. */
export const GROUPS_PER_REQUEST = 5000;
const MAX_CATEGORY_VALUES = 60;
const ID_NAME = /(?:^|[_ .])id$/i;
const TIME_NAME = /date|time|created|(?:^|[_ .])(?:at|ts)$/i;

export const formatGroup = ({ field, unit }: Group): string =>
  unit && unit !== field ? `${field}, by ${unit}` : field;

/** Result columns are named by their index, so that no name in a file can collide with them. */
export function toRequest({ groups, measures, where, skipInvalid }: Query): TideRequest {
  const aggregates = measures.map(({ operation, field }, index): [string, AggregateSpec] => [
    `aggregate${index}`,
    { ...OPERATIONS[operation].spec, field },
  ]);
  return {
    where: where.trim() || undefined,
    groupBy: groups.map(({ field, unit, epoch }, index): GrouperSpec =>
      unit
        ? { op: 'date', field, unit, epoch, as: `group${index}` }
        : { op: 'category', field, as: `group${index}` },
    ),
    aggregate: { rows: { op: 'count' }, ...Object.fromEntries(aggregates) },
    sort: groups[0]?.unit ? [] : [{ field: 'rows', desc: true }],
    limit: GROUPS_PER_REQUEST + 1,
    onInvalid: skipInvalid ? 'skip' : 'fail',
  };
}

/** Returns the message of the first error in `where`. It checks names and types, and reads no rows. */
export function validateFilter(where: string, columns: readonly InferredColumn[]): string | undefined {
  if (where.trim() === '') return undefined;
  return predict({ where }, Object.fromEntries(columns.map(({ name, type }) => [name, type]))).errors[0]
    ?.message;
}

/** Returns the unit in which a column of numbers could be Unix times, from 1973 to 2096. */
function getEpoch({ type, examples }: InferredColumn): Group['epoch'] {
  const isWithin = (min: number, max: number): boolean =>
    examples.every((value) => Number(value) >= min && Number(value) < max);
  if (type !== 'number') return undefined;
  return isWithin(1e11, 4e12) ? 'ms' : isWithin(1e8, 4e9) ? 's' : undefined;
}

/** Returns the ways in which the rows can be grouped by `column`. */
export function getGroupChoices(column: InferredColumn): Group[] {
  const { name: field, type } = column;
  const epoch = getEpoch(column);
  const dateGroups = DATE_UNITS.map((unit) => ({ field, unit, epoch }));
  return type === 'date' ? dateGroups : epoch ? [{ field }, ...dateGroups] : [{ field }];
}

/** Groups by month and by a column of few values, with one aggregate of each mergeability. */
export function createInitialQuery(columns: readonly InferredColumn[]): Query {
  const isDate = (column: InferredColumn): boolean =>
    column.type === 'date' || (TIME_NAME.test(column.name) && getEpoch(column) !== undefined);
  const date = columns.find(isDate);
  const textColumns = columns.filter(({ type }) => type === 'text' || type === 'boolean');
  const category =
    textColumns.find(({ examples }) => examples.length > 1 && examples.length <= MAX_CATEGORY_VALUES) ??
    textColumns[0];
  const [first, second = first] = columns.filter(
    (column) => column.type === 'number' && !ID_NAME.test(column.name) && !isDate(column),
  );
  return {
    groups: [
      ...(date ? getGroupChoices(date).filter(({ unit }) => unit === 'month') : []),
      ...(category ? [{ field: category.name }] : []),
    ],
    measures:
      first && second
        ? [
            { operation: 'sum', field: first.name },
            { operation: 'median', field: first.name },
            { operation: 'p95', field: second.name },
          ]
        : [],
    where: '',
    skipInvalid: false,
  };
}

/** Returns the parts of `query` that `columns` support, as after a change of the sheet or the header. */
export function adaptQuery(query: Query, columns: readonly InferredColumn[]): Query {
  const hasColumn = ({ field }: Group | Measure): boolean => columns.some(({ name }) => name === field);
  const parts = [...query.groups, ...query.measures];
  const { groups, measures } =
    parts.length === 0 || parts.some(hasColumn) ? query : createInitialQuery(columns);
  return {
    ...query,
    groups: groups.filter(hasColumn),
    measures: measures.filter(hasColumn),
    where: validateFilter(query.where, columns) ? '' : query.where,
  };
}
