import { getCell, sliceColumn, type Column } from '../../core/columns.ts';
import { FieldReader } from '../../core/field-access.ts';
import type { RawOpenOptions } from '../bytes/reader.ts';
import { deduplicateNames, findColumn } from '../tabular/names.ts';
import { createRowBuilder } from '../csv/rows.ts';
import type { ReadContext, SourceBatch } from '../define-source.ts';
import { selectRows } from './to-column.ts';

/** Batches are small enough for their columns to stay in the CPU cache. */
export const BATCH_ROWS = 8192;

const PRUNED_ROW = {};
let nullColumn: Column | undefined;

/** Consecutive rows of one field: `column` itself or, with `indexes`, its rows at those indexes. */
export interface ColumnChunk {
  readonly rowCount: number;
  readonly column: Column;
  readonly indexes?: Int32Array | undefined;
}

export interface SchemaField {
  readonly name: string;
  /** A dotted name can refer to a member of it. */
  readonly isNested: boolean;
}

/** Maps the names that a consumer requested to the top-level fields of a file. */
export class Projection {
  /** The indexes of the fields to decode. */
  readonly fieldIndexes: readonly number[];
  readonly names: readonly string[];
  readonly #requested = new Map<string, { readonly fieldIndex: number; readonly member?: FieldReader }>();
  readonly #buildRows: ReturnType<typeof createRowBuilder> | undefined;
  readonly #buffers = new Map<number, Float64Array>();

  constructor(
    fields: readonly SchemaField[],
    { columns = [], needsRows, openOptions }: ReadContext,
    file: string | undefined,
  ) {
    const names = (this.names = deduplicateNames(fields.map(({ name }) => name)));
    (openOptions as RawOpenOptions).onHeader?.(names);
    for (const name of columns) {
      const parentIndex = names.includes(name)
        ? -1
        : fields.findIndex((field) => field.isNested && name.startsWith(`${field.name}.`));
      if (parentIndex < 0) this.#requested.set(name, { fieldIndex: findColumn(names, name, file) });
      else
        this.#requested.set(name, {
          fieldIndex: parentIndex,
          member: new FieldReader(name.slice(names[parentIndex]!.length + 1)),
        });
    }
    this.fieldIndexes = needsRows ? [...names.keys()] : this.getFieldIndexes(columns);
    this.#buildRows = needsRows ? createRowBuilder(names) : undefined;
  }

  getFieldIndexes(requestedNames: readonly string[]): number[] {
    return [...new Set(requestedNames.map((name) => this.#requested.get(name)!.fieldIndex))];
  }

  /** Returns the rows `[start, end)` of a chunk of the field. The column is valid until the next call for the field. */
  sliceChunk(fieldIndex: number, { column, indexes }: ColumnChunk, start: number, end: number): Column {
    if (!indexes) return sliceColumn(column, start, end);
    const buffer = this.#buffers.getOrInsertComputed(fieldIndex, () => new Float64Array(BATCH_ROWS));
    return selectRows(column, indexes.subarray(start, end), buffer);
  }

  /** @param columns By field index. A field that is absent reads as null, and then the row objects are empty. */
  createBatch(columns: ReadonlyMap<number, Column>, rowCount: number): SourceBatch {
    const getColumn = (name: string): Column => {
      const { fieldIndex, member } = this.#requested.get(name)!;
      const column =
        columns.get(fieldIndex) ??
        (nullColumn ??= { type: 'float64', values: new Float64Array(BATCH_ROWS).fill(NaN) });
      if (!member) return column;
      return {
        type: 'mixed',
        values: Array.from({ length: rowCount }, (_, row) => member.read(getCell(column, row))),
      };
    };
    const allColumns = this.names.map((_, index) => columns.get(index));
    const rows =
      this.#buildRows &&
      (allColumns.includes(undefined)
        ? new Array<object>(rowCount).fill(PRUNED_ROW)
        : this.#buildRows(allColumns as Column[], rowCount));
    return { rowCount, rows, getColumn };
  }
}
