import { applyEdits, isRowRange } from '../../engine/materializer.ts';
import type { Row } from '../../plan/request-types.ts';
import type { Chunk, ChunkPatch, Edit, ResultDelta } from '../../plan/result-types.ts';
import type { RemoteQuery, StartEvent } from './request-wire.ts';
import type { ServerEvent } from './wire.ts';

/** Compares the positions of two patches. Offsets restart with each pass, so `progress` takes precedence. */
function comparePositions(left: ChunkPatch, right: ChunkPatch): number {
  return left.progress - right.progress || left.lastOffset - right.lastOffset;
}

/** Returns the delta between two snapshots, by value. It is only needed after patches were missed. */
function resynchronize(
  previousRows: readonly Row[],
  rows: readonly Row[],
  keyColumns?: readonly string[],
): ResultDelta {
  const previousIndexes = Map.groupBy(previousRows.keys(), (index) => JSON.stringify(previousRows[index]));
  const edits = rows.map((row): Edit => {
    const index = previousIndexes.get(JSON.stringify(row))?.shift();
    return index === undefined ? row : [index, 1];
  });
  const replacedRows = [...previousIndexes.values()].flat().map((index) => previousRows[index]!);
  if (!keyColumns) return { edits, deletes: replacedRows };
  const getKey = (row: Row): string => JSON.stringify(keyColumns.map((name) => row[name]));
  const keys = new Set(rows.map(getKey));
  return { edits, deletes: replacedRows.filter((row) => !keys.has(getKey(row))) };
}

/** Turns the events of successive connections into one gapless sequence of patches. */
export class QuerySession {
  /** What the next connection must request. */
  query: RemoteQuery;
  private startEvent: StartEvent | undefined;
  /** The server's latest snapshot, to which its next patch refers. */
  private serverRows: readonly Row[] = [];
  private emittedRows: readonly Row[] = [];
  private lastPatch: ChunkPatch | undefined;
  /** True from a reconnect until the server, which may have lost its checkpoint, reaches `lastPatch`. */
  private isCatchingUp = false;

  constructor(query: RemoteQuery) {
    this.query = query;
  }

  /** Returns the next patch, or undefined if the event has nothing new. */
  handleEvent({ event, data }: ServerEvent): ChunkPatch | undefined {
    if (event === 'patch') return this.handlePatch(JSON.parse(data) as ChunkPatch, false);
    if (event === 'chunk') {
      const { state, rows, ...metadata } = JSON.parse(data) as Chunk;
      if (state) this.query = { ...this.query, resume: state };
      return this.handlePatch({ ...metadata, edits: rows }, true);
    }
    if (event === 'start') {
      const { id, start } = (this.startEvent = JSON.parse(data) as StartEvent);
      this.query = { ...this.query, id, start };
      this.isCatchingUp = true;
    }
    return undefined;
  }

  private handlePatch(received: ChunkPatch, isComplete: boolean): ChunkPatch | undefined {
    const { lastPatch, isCatchingUp, emittedRows } = this;
    let patch = this.orderColumns(received);
    if (patch.kind === 'snapshot') this.serverRows = applyEdits(this.serverRows, patch.edits);
    const position = lastPatch && isCatchingUp && !patch.stop ? comparePositions(patch, lastPatch) : 1;
    if (position < 0) return undefined;
    this.isCatchingUp = false;
    if (lastPatch && patch.kind === 'snapshot' && (isComplete || isCatchingUp))
      patch = { ...patch, ...resynchronize(emittedRows, this.serverRows, this.startEvent!.keyColumns) };
    this.emittedRows = this.serverRows;
    const isDuplicate =
      position === 0 &&
      patch.edits.length === emittedRows.length &&
      patch.edits.every((edit, index) => isRowRange(edit) && edit[0] === index);
    if (isDuplicate) return undefined;
    return (this.lastPatch = { ...patch, sequence: (lastPatch?.sequence ?? -1) + 1 });
  }

  private orderColumns(patch: ChunkPatch): ChunkPatch {
    const { columns } = this.startEvent!;
    if (!columns) return patch;
    const reorder = (row: Row): Row =>
      Object.fromEntries(columns.filter((name) => Object.hasOwn(row, name)).map((name) => [name, row[name]]));
    return {
      ...patch,
      edits: patch.edits.map((edit) => (isRowRange(edit) ? edit : reorder(edit))),
      deletes: patch.deletes?.map(reorder),
      ...(patch.returned && { returned: { ...patch.returned, columns } }),
    };
  }
}
