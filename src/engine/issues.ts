import type { TypeMismatches } from '../components/accumulators/accumulator.ts';
import type { BatchView } from '../components/batch-view.ts';
import { createInvalidValueError, describeCell } from '../components/cell-errors.ts';
import { compareStrings } from '../components/keys.ts';
import { assertState, readList } from '../components/saved-state.ts';
import type { Issue } from '../plan/result-types.ts';

/** Counts what a run skipped, by issue code and field. */
export class IssueLog {
  readonly #issues = new Map<string, Issue>();
  #sortedIssues: readonly Issue[] | undefined = [];

  /** `getMessage` is called only for the first issue of each code and field. */
  add(code: Issue['code'], field: string, count: number, getMessage: () => string): void {
    const key = `${code} ${field}`;
    const previous = this.#issues.get(key);
    const message = previous?.message ?? getMessage();
    this.#issues.set(key, { code, field, count: count + (previous?.count ?? 0), message });
    this.#sortedIssues = undefined;
  }

  /**
   * Throws for the earliest invalid cell of the view's source batch or, with `skipsInvalid`, counts each cell once.
   * Columns are read one at a time, so without the sort the page size would decide which cell is reported.
   */
  reportInvalidCells({ context, source }: BatchView, skipsInvalid: boolean): void {
    if (context.invalidCells.length === 0) return;
    const lastRows = new Map<string, number>();
    for (const cell of context.invalidCells.toSorted((left, right) => left.row - right.row)) {
      const { field, row, expected } = cell;
      if (!skipsInvalid) throw createInvalidValueError(describeCell(source, cell), expected);
      if (lastRows.get(field) === row) continue;
      lastRows.set(field, row);
      this.add('INVALID_VALUE', field, 1, () => `${describeCell(source, cell).shown} is not ${expected}.`);
    }
  }

  /** Type mismatches are the same cells as the invalid values of their field, so the larger count is listed. */
  list(mismatches: readonly TypeMismatches[] = []): readonly Issue[] {
    this.#sortedIssues ??= [...this.#issues]
      .sort(([left], [right]) => compareStrings(left, right))
      .map(([, issue]) => issue);
    if (mismatches.length === 0) return this.#sortedIssues;
    const combined = new IssueLog();
    combined.deserialize(this.#sortedIssues);
    for (const { first, expected, count } of mismatches) {
      const { field } = first.details;
      const extraCount = Math.max(count - (this.#issues.get(`INVALID_VALUE ${field}`)?.count ?? 0), 0);
      combined.add('INVALID_VALUE', field, extraCount, () => `${first.shown} is not ${expected}.`);
    }
    return combined.list();
  }

  /** Adds the issues that `list` returned. */
  deserialize(saved: unknown): void {
    for (const { code, field, count, message } of readList(saved) as Issue[]) {
      const hasStrings = [code, field, message].every((value) => typeof value === 'string');
      assertState(
        hasStrings && Number.isSafeInteger(count),
        'an issue with a code, field, count and message',
      );
      this.add(code, field, count, () => message);
    }
  }
}
