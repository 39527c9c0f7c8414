import type { BatchView } from '../components/batch-view.ts';
import { readIndexes, readList } from '../components/saved-state.ts';
import type { TimeZone } from '../components/time-zone.ts';
import { TideError } from '../core/errors.ts';
import type { RecordBatch } from '../core/record-batch.ts';
import { findSuggestion, formatFieldSuggestion, isTypoOf } from '../core/suggestions.ts';
import { Compiler, type Predicate } from '../plan/expressions/compile.ts';
import type { Plan } from '../plan/plan.ts';
import type { Components, Issue } from '../plan/result-types.ts';

/** For a key that the records have, with the value undefined. */
const UNDEFINED_FIELD_HINT = ' It is undefined.';

/** Returns the issue for a field that none of `count` records has. `suggestion` is the most similar name. */
export function createMissingFieldIssue(field: string, count: number, suggestion: string | null): Issue {
  const hint =
    suggestion === field ? UNDEFINED_FIELD_HINT : formatFieldSuggestion(field, suggestion ?? undefined);
  return { code: 'UNKNOWN_COLUMN', field, count, message: `No record has a field "${field}".${hint}` };
}

/** Applies `where` and `filters`. It counts the rows that pass each, and tracks fields that no record has. */
export class FilterOperator {
  readonly #plan: Plan;
  readonly #predicates: readonly Predicate[];
  /** The rows read, the rows that reached the first predicate, and the rows that passed each predicate. */
  #counts: number[];
  /** The counts of the last `apply`, without the rows read. */
  readonly #pendingCounts: number[] = [];
  /** The fields that no record has had, each with the most similar name in the first record. */
  readonly #missingFields: Map<string, string | null>;

  constructor(plan: Plan, zone: TimeZone) {
    this.#plan = plan;
    this.#predicates = plan.conditions.map(({ path, expression }) =>
      new Compiler(plan, path, zone).compileCondition(expression),
    );
    this.#counts = new Array<number>(this.#predicates.length + 2).fill(0);
    this.#missingFields = new Map([...plan.fields.keys()].sort().map((field) => [field, null]));
  }

  /** The number of rows read. */
  get rowCount(): number {
    return this.#counts[0]!;
  }

  /** Returns the matching rows. Nothing is counted until `commit`, so a batch can be truncated and filtered again. */
  apply(input: BatchView): BatchView {
    const predicates = this.#predicates;
    const pendingCounts = this.#pendingCounts;
    let batch = input;
    pendingCounts[0] = batch.rowCount;
    for (let index = 0; index < predicates.length; index++) {
      batch = batch.filter(predicates[index]!(batch));
      pendingCounts[index + 1] = batch.rowCount;
    }
    return batch;
  }

  /** Counts the last `apply`, whose input came from the first `rowCount` rows of `source`. */
  commit(source: RecordBatch, rowCount: number): void {
    for (const field of this.#missingFields.keys()) {
      if (source.hasField?.(field, rowCount) ?? true) this.#missingFields.delete(field);
      else if (this.rowCount === 0) {
        const names = Object.keys(source.parseRecord?.(0) ?? source.records?.[source.recordStart ?? 0] ?? {});
        this.#missingFields.set(field, findSuggestion(field, names) ?? null);
      }
    }
    const counts = this.#counts;
    const pendingCounts = this.#pendingCounts;
    const weight = source.weights?.[0] ?? 1;
    counts[0]! += weight * rowCount;
    for (let index = 0; index < pendingCounts.length; index++)
      counts[index + 1]! += weight * pendingCounts[index]!;
  }

  getComponents({ groups, aggregate }: Pick<Components, 'groups' | 'aggregate'>): Components {
    const counts = this.#counts;
    return {
      run: { total: this.rowCount, filtered: counts.at(-1)! },
      filters: this.#plan.conditions.map(({ op, field }, index) => ({
        op,
        ...(field !== undefined && { field }),
        nIn: counts[index + 1]!,
        nOut: counts[index + 2]!,
      })),
      groups,
      aggregate,
    };
  }

  /** Records have no header, so a field that none of them had may be a typo, or only rare. */
  getMissingFieldIssues(): Issue[] {
    if (this.rowCount === 0 || this.#missingFields.size === 0) return [];
    return [...this.#missingFields].map(([field, suggestion]) =>
      createMissingFieldIssue(field, this.rowCount, suggestion),
    );
  }

  /** Returns an error if a missing field closely resembles a field of the records that the request does not use. */
  getTypoError(): TideError | undefined {
    for (const { field, message } of this.getMissingFieldIssues()) {
      const nearest = this.#missingFields.get(field);
      if (nearest && !this.#plan.fields.has(nearest) && isTypoOf(field, nearest))
        return new TideError('UNKNOWN_COLUMN', message, { field, nearest });
    }
    return undefined;
  }

  merge(source: FilterOperator): void {
    // The suggestions come from the first record.
    const suggestions = (this.rowCount > 0 ? this : source).#missingFields;
    if (source.rowCount > 0)
      this.#intersectMissingFields(
        new Map(source.#missingFields.keys().map((field) => [field, suggestions.get(field)])),
      );
    source.#counts.forEach((count, index) => (this.#counts[index]! += count));
  }

  serialize(): unknown {
    return [[...this.#counts], [...this.#missingFields]];
  }

  deserialize(saved: unknown): void {
    const [counts, missingFields] = readList(saved, 2);
    this.#counts = readIndexes(counts, Infinity, this.#counts.length);
    this.#intersectMissingFields(new Map(readList(missingFields) as [string, unknown][]));
  }

  #intersectMissingFields(suggestions: ReadonlyMap<string, unknown>): void {
    for (const field of this.#missingFields.keys()) {
      const suggestion = suggestions.get(field);
      if (suggestion === undefined) this.#missingFields.delete(field);
      else this.#missingFields.set(field, typeof suggestion === 'string' ? suggestion : null);
    }
  }
}
