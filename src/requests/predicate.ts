import { BatchContext } from '../components/batch-context.ts';
import { createBatchView } from '../components/batch-view.ts';
import { createPage } from '../core/page.ts';
import type { BatchPage } from '../core/record-batch.ts';
import { FilterOperator } from '../engine/filter-operator.ts';
import { IssueLog } from '../engine/issues.ts';
import { Transposer } from '../engine/transposer.ts';
import { getPlanHash, planRequest } from '../plan/plan.ts';
import type { TideRequest } from '../plan/request-types.ts';
import type { Issue } from '../plan/result-types.ts';

export interface Selector {
  /** The fields that it reads. Open the source with these as `columns`. */
  readonly fields: readonly string[];
  readonly hash: string;
  /** Returns the indexes of the matching records of a page. */
  select(page: BatchPage): number[];
  /** Returns the skipped values, and the fields that no record had. Call it at the end of the input. */
  issues(): Issue[];
}

/** Compiles only the filters of a request, for callers that need the matching records and no result. */
export function compileSelector(
  request: Pick<TideRequest, 'where' | 'filters' | 'timeZone' | 'onInvalid'>,
): Selector {
  const plan = planRequest(request);
  const context = new BatchContext(plan.timeZone);
  const filter = new FilterOperator(plan, context.zone);
  const transposer = new Transposer([...plan.fields.keys()]);
  const issues = new IssueLog();
  return {
    fields: transposer.fields,
    hash: getPlanHash(plan),
    select(page) {
      const batch = transposer.createBatch(page);
      if (batch.rowCount === 0) return [];
      const view = filter.apply(createBatchView(context, batch));
      filter.commit(batch, batch.rowCount);
      issues.reportInvalidCells(view, plan.skipsInvalid);
      const indexes = new Array<number>(view.rowCount);
      for (let row = 0; row < view.rowCount; row++) indexes[row] = view.getSourceRow(row);
      return indexes;
    },
    issues() {
      context.checkPendingTypes();
      return [...issues.list(), ...filter.getMissingFieldIssues()];
    },
  };
}

/** Compiles an expression into a predicate of one record. `offset` is used only in error messages. */
export function compilePredicate(where: string): (record: unknown, offset?: number) => boolean {
  const selector = compileSelector({ where });
  return (record, offset = 0) => selector.select(createPage(offset - 1, [record])).length > 0;
}
