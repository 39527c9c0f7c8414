import type { BatchView } from '../../components/batch-view.ts';
import type { ColumnarBatch } from '../../core/record-batch.ts';

/** The current rows of a table. Every batch has `rowIds`, and is valid until the next one is requested. */
export interface RowSource {
  /** Returns all rows, in order of first insertion. */
  scan(): Iterable<ColumnarBatch>;
  /** Returns the rows with `rowIds`, in that order, with `records` that the caller may keep. */
  read(rowIds: Int32Array): ColumnarBatch;
  /** Returns a number that rises with first insertion. It breaks ties, and distinguishes the rows that have had one id. */
  getSequence(rowId: number): number;
}

/** A `RowSource` seen through the filters and attributes of a request. Reading it counts and reports nothing. */
export interface RowReader {
  scan(): Iterable<BatchView>;
  /** The rows must pass the filters. */
  read(rowIds: Int32Array): BatchView;
  getSequence(rowId: number): number;
}

export const getRowId = (batch: BatchView, row: number): number =>
  batch.source.rowIds![batch.getSourceRow(row)]!;

export const isRetraction = (batch: BatchView): boolean => batch.source.weights?.[0] === -1;
