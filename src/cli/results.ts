import type { Plan } from '../plan/plan.ts';
import type { Row } from '../plan/request-types.ts';
import type { Issue, Result } from '../plan/result-types.ts';
import { assertNoUnknownFields } from '../watch/unknown-fields.ts';
import { printLines, warn } from './output.ts';
import { createCsvFormatter, createTextFormatter, type RowFormatter, type TableColumn } from './table.ts';

/** Warns about skipped values, and throws for a field that no record has. */
export function reportIssues(issues: readonly Issue[]): void {
  assertNoUnknownFields(issues);
  for (const { count, message } of issues)
    warn(`skipped ${count}${count > 1 ? ', the first at' : ':'} ${message}`);
}

/** Returns the column names that a sequence of stages produces from the input's `header`, in order. */
export function getOutputNames(plans: readonly Plan[], header: readonly string[]): readonly string[] {
  return plans.reduce((names, plan) => plan.columns ?? [...names, ...plan.declaredAttributes], header);
}

/** `knownNames` determines the column order, and the columns themselves if `rows` is empty. */
export function getTableColumns(
  plan: Plan | undefined,
  rows: readonly Row[],
  knownNames: readonly string[] = [],
): TableColumn[] {
  const keys = new Set(plan?.columns ? [] : rows.flatMap((row) => Object.keys(row)));
  const names =
    plan?.columns ?? new Set(knownNames.filter((name) => rows.length === 0 || keys.has(name))).union(keys);
  const isRounded = plan?.output.precision !== undefined;
  const computed =
    plan?.kind === 'append'
      ? plan.attributes.filter(({ definition }) => definition.statistic)
      : (plan?.aggregates.filter(({ params }) => !['min', 'max', 'mode'].includes(params.op)) ?? []);
  return [...names].map((name) => ({
    name,
    isComputed: !isRounded && computed.some((call) => call.name === name),
  }));
}

/** Returns a function that prints batches of rows, under a header that the first batch determines. */
export function createRowPrinter(
  getColumns: (rows: readonly Row[]) => TableColumn[],
  isCsv: boolean,
): (rows: readonly Row[], isLast: boolean) => Promise<void> {
  let formatRows: RowFormatter | undefined;
  return async (rows, isLast) => {
    if (formatRows) return printLines(formatRows(rows, false));
    const columns = getColumns(rows);
    if (columns.length === 0 || (rows.length === 0 && !isLast)) return;
    formatRows = isCsv ? createCsvFormatter(columns) : createTextFormatter(columns);
    return printLines(formatRows(rows, true));
  };
}

/** Prints a complete result, with each overlay as an additional column. */
export function printResult(
  plan: Plan | undefined,
  { rows, overlays }: Pick<Result, 'rows' | 'overlays'>,
  isCsv: boolean,
  knownNames?: readonly string[],
): Promise<void> {
  const columns = getTableColumns(plan, rows, knownNames);
  const overlayColumns = Object.entries(overlays).map(([name, { values, warnings }]) => {
    for (const warning of warnings) warn(`${name}: ${warning}`);
    const isDuplicate = columns.some((column) => column.name === name);
    return { name: isDuplicate ? `${name} (overlay)` : name, isComputed: true, values };
  });
  const addOverlays = (row: Row, index: number): Row => ({
    ...row,
    ...Object.fromEntries(overlayColumns.map(({ name, values }) => [name, values[index]])),
  });
  const printRows = createRowPrinter(() => [...columns, ...overlayColumns], isCsv);
  return printRows(overlayColumns.length > 0 ? rows.map(addOverlays) : rows, true);
}
