import type { ReactNode } from 'react';
import type { InferredColumn } from 'rx-tide';
import { formatGroup, getGroupChoices, OPERATIONS, type Group, type Measure, type Query } from './query';

export interface ControlProps {
  readonly columns: readonly InferredColumn[];
  readonly query: Query;
  readonly onChange: (change: Partial<Query>) => void;
}

const MAX_MEASURES = 7;

export function GroupControls({ columns, query: { groups }, onChange }: ControlProps): ReactNode {
  const choices = columns.flatMap(getGroupChoices);
  const findChoiceIndex = (group: Group | undefined): number =>
    choices.findIndex(({ field, unit }) => field === group?.field && unit === group.unit);
  return (
    <fieldset>
      <legend>Group by</legend>
      {['First group', 'Second group'].slice(0, groups.length + 1).map((label, index) => (
        <select
          key={label}
          aria-label={label}
          value={findChoiceIndex(groups[index])}
          onChange={({ target }) => {
            const group = choices[Number(target.value)];
            onChange({ groups: groups.toSpliced(index, 1, ...(group ? [group] : [])) });
          }}
        >
          <option value={-1}>None</option>
          {choices.map((choice, index) => (
            <option key={index} value={index}>
              {formatGroup(choice)}
            </option>
          ))}
        </select>
      ))}
    </fieldset>
  );
}

export function AggregateControls({ columns, query: { measures }, onChange }: ControlProps): ReactNode {
  const getFields = (operation: Measure['operation']): string[] =>
    columns.filter(({ type }) => type === 'number' || operation === 'distinct').map(({ name }) => name);
  const operations = (Object.keys(OPERATIONS) as Measure['operation'][]).filter(
    (candidate) => getFields(candidate).length > 0,
  );
  const createMeasure = (operation: Measure['operation'], field = ''): Measure => ({
    operation,
    field: getFields(operation).includes(field) ? field : getFields(operation)[0]!,
  });
  return (
    <fieldset>
      <legend>Aggregates</legend>
      {measures.map(({ operation, field }, index) => (
        <div className="measure" key={index}>
          <select
            aria-label={`Aggregate ${index + 1}`}
            value={operation}
            onChange={({ target }) =>
              onChange({
                measures: measures.with(index, createMeasure(target.value as typeof operation, field)),
              })
            }
          >
            {operations.map((candidate) => (
              <option key={candidate} value={candidate}>
                {OPERATIONS[candidate].label}
              </option>
            ))}
          </select>
          <select
            aria-label={`Column of aggregate ${index + 1}`}
            value={field}
            onChange={({ target }) =>
              onChange({ measures: measures.with(index, { operation, field: target.value }) })
            }
          >
            {getFields(operation).map((name) => (
              <option key={name} value={name}>
                {name}
              </option>
            ))}
          </select>
          <button
            className="icon"
            aria-label={`Remove aggregate ${index + 1}`}
            onClick={() => onChange({ measures: measures.toSpliced(index, 1) })}
          >
            ×
          </button>
        </div>
      ))}
      <button
        className="link"
        disabled={measures.length === MAX_MEASURES}
        onClick={() => onChange({ measures: [...measures, createMeasure(operations[1] ?? 'distinct')] })}
      >
        + Add an aggregate
      </button>
    </fieldset>
  );
}
