import type { TypeMismatches } from '../../components/accumulators/accumulator.ts';
import type { BatchView } from '../../components/batch-view.ts';
import { describeCell } from '../../components/cell-errors.ts';
import type { Issue } from '../../plan/result-types.ts';
import { IssueLog } from '../issues.ts';
import { isRetraction } from './row-source.ts';

/** An issue log that keeps each skipped cell by its row id, so that the issue leaves with the row. */
export class RowIssueLog extends IssueLog {
  readonly #messagesByField = new Map<string, Map<number, string>>();

  override reportInvalidCells(batch: BatchView, skipsInvalid: boolean): void {
    const { context, source } = batch;
    if (isRetraction(batch)) {
      for (const messages of this.#messagesByField.values())
        for (let row = 0; row < source.rowCount; row++) messages.delete(source.rowIds![row]!);
    } else if (!skipsInvalid) super.reportInvalidCells(batch, false);
    else {
      for (const cell of context.invalidCells.toSorted((left, right) => left.row - right.row)) {
        const messages = this.#messagesByField.getOrInsertComputed(cell.field, () => new Map());
        messages.getOrInsertComputed(
          source.rowIds![cell.row]!,
          () => `${describeCell(source, cell).shown} is not ${cell.expected}.`,
        );
      }
    }
  }

  override list(mismatches?: readonly TypeMismatches[]): readonly Issue[] {
    if (this.#messagesByField.size === 0) return super.list(mismatches);
    const log = new IssueLog();
    for (const [field, messages] of this.#messagesByField)
      if (messages.size > 0)
        log.add('INVALID_VALUE', field, messages.size, () => messages.values().next().value!);
    return log.list(mismatches);
  }
}
