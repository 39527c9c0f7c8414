import type { RowGroup, SchemaTree } from 'hyparquet/src/types.js';
import type { Column } from '../../core/columns.ts';
import { BATCH_ROWS, Projection, type ColumnChunk } from '../columnar/batches.ts';
import type { BinaryFile, ReadBatches } from '../columnar/binary-reader.ts';
import { assertValid, ContentError, toFileError } from '../columnar/errors.ts';
import type { ReadContext, SourceBatch } from '../define-source.ts';
import { isNestedField, readField } from './fields.ts';
import { loadHyparquet, type Hyparquet } from './library.ts';
import { createEncryptedError, getValueRange, readMetadata } from './metadata.ts';
import type { LeafChunk } from './pages.ts';
import type { ParquetOptions } from './parquet.ts';

/** The compressed bytes that are buffered for all fields together, however large a row group is. */
const READ_AHEAD_BYTES = 2 ** 24;
const MIN_WINDOW_BYTES = 2 ** 18;

/** The read position in one field of a row group. */
interface FieldCursor {
  readonly fieldIndex: number;
  readonly chunks: AsyncGenerator<ColumnChunk>;
  chunk?: ColumnChunk;
  position: number;
}

/** Returns the schema path of each leaf under the last node of `path`, in file order. */
function getLeafPaths(path: SchemaTree[]): SchemaTree[][] {
  const { children } = path.at(-1)!;
  return children.length === 0 ? [path] : children.flatMap((child) => getLeafPaths([...path, child]));
}

async function* readParquetBatches(
  file: BinaryFile,
  context: ReadContext,
  options: ParquetOptions,
  library: Hyparquet,
): AsyncGenerator<SourceBatch> {
  const metadata = await readMetadata(file, library);
  const root = library.parquetSchema(metadata);
  const fields = root.children.map((node) => ({
    name: node.element.name,
    isNested: isNestedField(node) || node.element.converted_type === 'JSON',
  }));
  const projection = new Projection(fields, context, file.name);
  let leafCount = 0;
  const leavesByField = root.children.map((node) =>
    getLeafPaths([root, node]).map((schemaPath) => ({ schemaPath, index: leafCount++ })),
  );

  function getLeaves({ columns }: RowGroup, fieldIndex: number): LeafChunk[] {
    return leavesByField[fieldIndex]!.map(({ schemaPath, index }) => {
      const chunk = columns[index];
      if (chunk?.crypto_metadata) throw createEncryptedError();
      if (chunk?.file_path)
        throw new ContentError('UNSUPPORTED_FILE', 'it is a summary file whose data is in other files');
      assertValid(chunk?.meta_data, 'a row group lacks a column');
      return { metadata: chunk.meta_data, schemaPath };
    });
  }

  function selectFields(rowGroup: RowGroup): readonly number[] {
    const requiredColumns = context.openOptions.pruneColumns?.((name) => {
      const [fieldIndex] = projection.getFieldIndexes([name]) as [number];
      if (fields[fieldIndex]!.isNested) return undefined;
      return getValueRange(
        getLeaves(rowGroup, fieldIndex)[0]!.metadata,
        root.children[fieldIndex]!.element,
        library,
      );
    });
    return requiredColumns ? projection.getFieldIndexes(requiredColumns) : projection.fieldIndexes;
  }

  async function* readRowGroup(rowGroup: RowGroup, groupIndex: number): AsyncGenerator<SourceBatch> {
    const rowCount = Number(rowGroup.num_rows);
    const fieldIndexes = selectFields(rowGroup);
    const windowBytes = Math.max(Math.floor(READ_AHEAD_BYTES / fieldIndexes.length), MIN_WINDOW_BYTES);
    const cursors = fieldIndexes.map((fieldIndex): FieldCursor => {
      const [node, leaves] = [root.children[fieldIndex]!, getLeaves(rowGroup, fieldIndex)];
      return {
        fieldIndex,
        chunks: readField({ file, node, leaves, rowCount, windowBytes, library }),
        position: 0,
      };
    });

    async function advance(cursor: FieldCursor): Promise<void> {
      try {
        const { done, value } = await cursor.chunks.next();
        assertValid(!done, 'it has fewer values than the row group has rows');
        Object.assign(cursor, { chunk: value, position: 0 });
      } catch (error) {
        throw toFileError(
          error,
          'Parquet',
          file.name,
          `column "${projection.names[cursor.fieldIndex]}" of row group ${groupIndex}`,
        );
      }
    }

    for (let remainingCount = rowCount; remainingCount > 0;) {
      const exhausted = cursors.filter(({ chunk, position }) => position === (chunk?.rowCount ?? 0));
      if (exhausted.length > 0) await Promise.all(exhausted.map(advance));
      const count = cursors.reduce(
        (min, { chunk, position }) => Math.min(min, chunk!.rowCount - position),
        Math.min(remainingCount, BATCH_ROWS),
      );
      const columns = new Map<number, Column>();
      for (const cursor of cursors) {
        const { fieldIndex, chunk, position } = cursor;
        columns.set(
          fieldIndex,
          projection.sliceChunk(fieldIndex, chunk!, position, (cursor.position += count)),
        );
      }
      remainingCount -= count;
      yield projection.createBatch(columns, count);
    }
  }

  const { row_groups: rowGroups } = metadata;
  const offsets = [0];
  for (const { num_rows: rowCount } of rowGroups) {
    assertValid(rowCount >= 0, 'a row group has a negative row count');
    offsets.push(offsets.at(-1)! + Number(rowCount));
  }
  // Some writers leave the total at 0.
  assertValid(
    [0, offsets.at(-1)].includes(Number(metadata.num_rows)),
    'the row counts in its footer are inconsistent',
  );
  const [start, end] = (options.rowGroups ?? [0, Infinity]).map((index) =>
    Math.min(index, rowGroups.length),
  ) as [number, number];
  for (let groupIndex = start; groupIndex < end; groupIndex++) {
    let offset = offsets[groupIndex]!;
    if (offsets[groupIndex + 1]! <= Math.max(context.after + 1, offset)) continue;
    for await (const batch of readRowGroup(rowGroups[groupIndex]!, groupIndex)) {
      const progress = (offset + batch.rowCount! - offsets[start]!) / (offsets[end]! - offsets[start]!);
      yield { ...batch, offset, progress };
      offset += batch.rowCount!;
    }
  }
}

export async function loadParquetDecoder(): Promise<ReadBatches<ParquetOptions>> {
  const library = await loadHyparquet();
  return (file, context, options) => readParquetBatches(file, context, options, library);
}
