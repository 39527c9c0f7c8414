import { FieldReader } from '../core/field-access.ts';
import { findSuggestion } from '../core/suggestions.ts';
import { createMissingFieldIssue } from '../engine/filter-operator.ts';
import type { Issue } from '../plan/result-types.ts';
import { NO_ROW, type Relation, type RowBatch } from './relation.ts';

/** Returns one of the rows `ids` that has `field`, even as null, or `NO_ROW`. */
export function findRowWithField(relation: Relation, field: string, ids: Int32Array): number {
  const reader = new FieldReader(field);
  // The search starts in the middle, since the oldest and the newest row are the most likely to be deleted next.
  for (let index = 0; index < ids.length; index++) {
    const id = ids[(index + (ids.length >> 1)) % ids.length]!;
    if (reader.read(relation.getRecord(id)) !== undefined) return id;
  }
  return NO_ROW;
}

interface FieldState {
  readonly field: string;
  /** A row that has the field, `NO_ROW` if none has it, or undefined if that is unknown. */
  exampleId: number | undefined;
  /** While no row has the field: the most similar name, or null. */
  suggestion?: string | null | undefined;
}

/** Tracks which fields no current row of a relation has. Without their issues, a typo would only empty a result. */
export class MissingFields {
  readonly #states = new Map<string, FieldState>();
  readonly #relation: Relation;
  #rowCount: number;

  constructor(relation: Relation) {
    this.#relation = relation;
    this.#rowCount = relation.getRowIds().length;
  }

  push({ rowIds, rowCount, weights }: RowBatch): void {
    this.#rowCount += weights ? -rowCount : rowCount;
    for (const state of this.#states.values()) {
      if (!weights && state.exampleId === NO_ROW)
        state.exampleId = findRowWithField(this.#relation, state.field, rowIds);
      else if (weights && state.exampleId && rowIds.includes(state.exampleId))
        state.exampleId = state.suggestion = undefined;
    }
  }

  /** Returns an issue for each of `fields` that no row has. */
  getIssues(fields: readonly string[]): Issue[] {
    const relation = this.#relation;
    const issues: Issue[] = [];
    for (const field of this.#rowCount > 0 ? fields : []) {
      let state = this.#states.get(field);
      if (!state) this.#states.set(field, (state = { field, exampleId: undefined, suggestion: undefined }));
      if ((state.exampleId ??= findRowWithField(relation, field, relation.getRowIds())) !== NO_ROW) continue;
      if (state.suggestion === undefined)
        state.suggestion =
          findSuggestion(field, Object.keys(relation.getRecord(relation.getRowIds()[0]!))) ?? null;
      issues.push(createMissingFieldIssue(field, this.#rowCount, state.suggestion));
    }
    return issues;
  }
}
