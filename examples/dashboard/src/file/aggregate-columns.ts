import { predict } from 'rx-tide';
import { formatDecimal, formatInteger } from '../format';
import { OPERATIONS, toRequest, type Query } from './query';

/** A column of aggregates in the result. */
export interface AggregateColumn {
  readonly key: string;
  readonly label: string;
  readonly format: (value: number) => string;
  readonly isApproximate: boolean;
}

export function getAggregateColumns(query: Query): AggregateColumn[] {
  const prediction = predict(toRequest(query));
  const approximateKeys = prediction.valid
    ? prediction.slots.filter((slot) => slot.approximate).map(({ name }) => name)
    : [];
  return [
    { key: 'rows', label: 'Rows', format: formatInteger, isApproximate: false },
    ...query.measures.map(({ operation, field }, index) => ({
      key: `aggregate${index}`,
      label: `${OPERATIONS[operation].label} ${field}`,
      format: operation === 'distinct' ? formatInteger : formatDecimal,
      isApproximate: approximateKeys.includes(`aggregate${index}`),
    })),
  ];
}

/** Formats a group key as a label. */
export function formatKey(key: unknown): string {
  return key == null ? '(empty)' : typeof key === 'string' ? key : JSON.stringify(key);
}
