/**
 * When an aggregate has a value, and how its state merges:
 * - `mergeable`: the state is bounded, and has a correct value and a merge at any time.
 * - `partial`: the same, but the state grows with the input.
 * - `none`: there is a value only after the last row.
 */
export type Mergeability = 'mergeable' | 'partial' | 'none';

/**
 * How an aggregate is maintained when a row of a table is updated or deleted:
 * - `inverse`: the row's contribution is subtracted from the state.
 * - `multiset`: the values of each group, or its extreme ones, are kept, so that one can be removed.
 * - `recompute`: the group is aggregated again from its remaining rows.
 */
export type Retraction = 'inverse' | 'multiset' | 'recompute';
