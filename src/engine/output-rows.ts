// What the operators of a request that returns records have in common.
import type { BatchView } from '../components/batch-view.ts';
import { EXPECTED_KEY, getGroupKey } from '../components/keys.ts';
import { getCell } from '../core/columns.ts';
import { setField } from '../core/field-access.ts';
import type { Scalar } from '../core/schema.ts';
import type { Plan } from '../plan/plan.ts';
import type { Row } from '../plan/request-types.ts';
import { roundValue } from './plan-operator.ts';

/** Appends the result row of each record of `batch`, from `start` on, to `rows`. */
export function appendOutputRows(plan: Plan, batch: BatchView, rows: Row[], start = 0): void {
  const { columns: selectedNames, precision } = plan.output;
  const names = selectedNames ?? plan.declaredAttributes;
  const columns = names.map((name) => batch.getColumn(name));
  for (let row = start; row < batch.rowCount; row++) {
    const record = selectedNames ? undefined : (batch.getRecord(row) as Row);
    if (names.length === 0 && precision === undefined) {
      rows.push(record!);
      continue;
    }
    const outputRow = { ...record };
    for (let index = 0; index < names.length; index++)
      setField(outputRow, names[index]!, getCell(columns[index]!, row));
    // An integer may be an id or a count, so it is never rounded.
    for (const name of precision === undefined ? [] : Object.keys(outputRow))
      if (!Number.isInteger(outputRow[name]))
        setField(outputRow, name, roundValue(outputRow[name], precision));
    rows.push(outputRow);
  }
}

/** Returns an empty column for each field that `sort` and `overlays` read, in the stored order of their names. */
export function createKeyColumns({ sort, overlays }: Plan): Map<string, Scalar[]> {
  const fields = [...sort.map(({ field }) => field), ...overlays.map(({ params }) => params.field!)];
  return new Map(fields.sort().map((field) => [field, []]));
}

/** Stores the cells of each row of `batch` in `columns`, at index `getId(row)`. */
export function storeKeyColumns(
  plan: Plan,
  batch: BatchView,
  columns: ReadonlyMap<string, Scalar[]>,
  getId: (row: number) => number,
): void {
  // Reading a column as numbers reports the values that an overlay cannot use.
  for (const { params } of plan.overlays) batch.getNumbers(params.field!);
  for (const [field, keys] of columns) {
    const column = batch.getColumn(field);
    for (let row = 0; row < batch.rowCount; row++) {
      const key = getGroupKey(getCell(column, row));
      if (key === undefined) batch.reportInvalid(field, row, getCell(column, row), EXPECTED_KEY);
      const id = getId(row);
      // A gap would make V8 store the array as a hash table.
      while (keys.length < id) keys.push(0);
      keys[id] = key ?? null;
    }
  }
}
