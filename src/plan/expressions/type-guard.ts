import type { BatchView } from '../../components/batch-view.ts';
import { getGroupKey } from '../../components/keys.ts';
import { getCell, type Column } from '../../core/columns.ts';
import type { ColumnarBatch } from '../../core/record-batch.ts';
import type { Path } from '../../core/schema.ts';
import type { Plan } from '../plan.ts';
import { createTypeError, getValueTypes, inferTypes, STRING, type TypeRule } from './type-rules.ts';

/** With `onInvalid: 'skip'`, a run fails before its end once this many rows, and all so far, have broken a rule. */
const MAX_MISMATCH_COUNT = 100;

const hasNull = (column: Column | undefined, row: number): boolean =>
  column !== undefined && getCell(column, row) === null;

/**
 * Returns a check of `rule` against the values of its fields, which have no declared types. Once one row satisfies
 * the rule, the rows that do not are invalid cells. If none does, the mistake is the request's. One string proves
 * nothing about a field, since it may be a placeholder such as "tbd", so it takes two different ones.
 */
export function createTypeGuard(plan: Plan, path: Path, rule: TypeRule): (batch: BatchView) => void {
  const fields = rule.operands.map((operand) => (operand.type === 'field' ? operand.name : undefined));
  const staticTypes = rule.operands.map((operand) => inferTypes(operand));
  const readsAttribute = fields.some((field) => plan.declaredAttributes.includes(field!));
  let isSatisfied = fields.every((field) => field === undefined);
  let mismatchCount = 0;
  let firstString: unknown;
  let hasOtherString = false;

  /** Returns the first row that breaks the rule, unless a row satisfies it. */
  function findMismatch(batch: ColumnarBatch): { types: number[]; samples: unknown[] } | undefined {
    const columns = fields.map((field) => (field === undefined ? undefined : batch.getColumn(field)));
    let mismatch: ReturnType<typeof findMismatch>;
    for (let row = 0; row < batch.rowCount; row++) {
      if (hasNull(columns[0], row) || hasNull(columns[1], row)) continue;
      const samples = columns.map((column) => column && (getGroupKey(getCell(column, row)) ?? null));
      const types = samples.map((key, index) =>
        key === undefined ? staticTypes[index] : getValueTypes(key),
      );
      if (types.includes(undefined)) continue;
      if ((isSatisfied = rule.accepts(types[0]!, types[1]!))) return undefined;
      mismatch ??= { types: types as number[], samples };
      mismatchCount++;
      const string = samples.find((key, index) => key !== undefined && types[index]! & STRING);
      hasOtherString ||= string !== (firstString ??= string);
    }
    return mismatch;
  }

  return (batch) => {
    const { context } = batch;
    if (isSatisfied || context.isResumed || batch.rowCount === 0) return;
    // Rows that an earlier condition dropped still show the type of a field.
    const mismatch = findMismatch(readsAttribute ? batch : batch.source);
    if (isSatisfied) context.pendingTypeErrors.delete(rule);
    const isCertain = firstString === undefined || rule.expected === 'a condition';
    if (!mismatch || !(isCertain || hasOtherString)) return;
    const error = createTypeError(path, rule, mismatch.types, mismatch.samples);
    if (isCertain || !plan.skipsInvalid || mismatchCount >= MAX_MISMATCH_COUNT) throw error;
    context.pendingTypeErrors.set(rule, error);
  };
}
