// Turns patches into public chunks. It imports no engine code, so that remote and worker clients stay small.
import { defer, map, type OperatorFunction } from 'rxjs';
import type { Row } from '../plan/request-types.ts';
import type { ChunkPatch, Edit, EmitMode, EmittedChunk, RowRange } from '../plan/result-types.ts';

export const isRowRange = (edit: Edit): edit is RowRange => Array.isArray(edit);

/** Returns the snapshot that `edits` make of `previousRows`, which is not modified. */
export function applyEdits(previousRows: readonly Row[], edits: readonly Edit[]): Row[] {
  const rows = previousRows.slice();
  let length = 0;
  for (const edit of edits) {
    if (!isRowRange(edit)) rows[length++] = edit;
    else if (edit[0] === length) length += edit[1];
    else for (let index = edit[0]; index < edit[0] + edit[1]; index++) rows[length++] = previousRows[index]!;
  }
  rows.length = length;
  return rows;
}

/** Returns a function that turns each patch of one request, in order, into its public chunk. */
export function createMaterializer<Emit extends EmitMode = 'snapshots'>(
  emit?: Emit,
): (patch: ChunkPatch) => EmittedChunk<Row, Emit> {
  let snapshot: readonly Row[] = [];
  function materialize(patch: ChunkPatch): EmittedChunk {
    const { kind, sequence, progress, lastOffset, edits, deletes = [], ...metadata } = patch;
    // An appended row may be an array, so it must not be tested for being a range.
    let rows = edits as readonly Row[];
    if (emit === 'deltas') {
      const upserts = kind === 'append' ? rows : rows.filter((edit) => !isRowRange(edit));
      return { kind: 'delta', sequence, progress, lastOffset, upserts, deletes, ...metadata };
    }
    // The subscriber gets a copy, which it may sort in place.
    if (kind === 'snapshot') rows = (snapshot = applyEdits(snapshot, edits)).slice();
    return { kind, sequence, progress, lastOffset, rows, ...metadata };
  }
  return materialize as (patch: ChunkPatch) => EmittedChunk<Row, Emit>;
}

/** Turns the patches of one request into its public chunks. */
export function materializePatches<Emit extends EmitMode = 'snapshots'>(
  emit?: Emit,
): OperatorFunction<ChunkPatch, EmittedChunk<Row, Emit>> {
  return (patches) => defer(() => patches.pipe(map(createMaterializer(emit))));
}

/** A patch of the request at `index` of a composition. */
export interface IndexedPatch {
  readonly index: number;
  readonly patch: ChunkPatch;
}

/** Turns the interleaved patches of a composition into its public chunks. */
export function materializeIndexedPatches<Emit extends EmitMode = 'snapshots'>(
  emit?: Emit,
): OperatorFunction<IndexedPatch, { readonly index: number; readonly chunk: EmittedChunk<Row, Emit> }> {
  return (patches) =>
    defer(() => {
      const materializers: ((patch: ChunkPatch) => EmittedChunk<Row, Emit>)[] = [];
      return patches.pipe(
        map(({ index, patch }) => ({
          index,
          chunk: (materializers[index] ??= createMaterializer(emit))(patch),
        })),
      );
    });
}
