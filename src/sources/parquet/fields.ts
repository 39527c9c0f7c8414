import type { SchemaTree } from 'hyparquet/src/types.js';
import type { Column } from '../../core/columns.ts';
import type { RangeReader } from '../bytes/input.ts';
import type { ColumnChunk } from '../columnar/batches.ts';
import { assertValid } from '../columnar/errors.ts';
import { toColumn } from '../columnar/to-column.ts';
import { IDENTITY_TYPE, toJsonValue } from '../columnar/value-types.ts';
import type { Hyparquet } from './library.ts';
import { readDataPages, type DataPage, type LeafChunk } from './pages.ts';
import { expandRun } from './rle.ts';
import { getValueType } from './schema-types.ts';

/** The parameters for reading one top-level field of one row group. */
export interface FieldChunk {
  readonly file: RangeReader;
  readonly node: SchemaTree;
  readonly leaves: readonly LeafChunk[];
  readonly rowCount: number;
  readonly windowBytes: number;
  readonly library: Hyparquet;
}

/** Returns, for each row of a flat page, its index in the page's values. A null has the index after the last value. */
function getRowIndexes({ levelCount, definitionLevels, values, codes }: DataPage): Int32Array | undefined {
  if ((codes ?? values).length === levelCount) return codes;
  const indexes = expandRun(definitionLevels, levelCount);
  for (let row = 0, next = 0; row < levelCount; row++) {
    indexes[row] = indexes[row] === 0 ? values.length : codes ? codes[next++]! : next++;
  }
  return indexes;
}

async function* readFlatField({
  file,
  node,
  leaves,
  windowBytes,
  library,
}: FieldChunk): AsyncGenerator<ColumnChunk> {
  const valueType = getValueType(node.element, library);
  let values: DataPage['values'] | undefined;
  let column!: Column;
  for await (const page of readDataPages(file, leaves[0]!, windowBytes, library)) {
    if (page.values !== values) column = toColumn((values = page.values), valueType);
    yield { rowCount: page.levelCount, column, indexes: getRowIndexes(page) };
  }
}

const isVariant = ({ element }: SchemaTree): boolean => element.logical_type?.type === 'VARIANT';

async function readNestedLeaf({ file, windowBytes, library }: FieldChunk, leaf: LeafChunk) {
  const { element } = leaf.schemaPath.at(-1)!;
  const isVariantEncoding = leaf.schemaPath.some(isVariant) && element.name !== 'typed_value';
  const { toCell } = isVariantEncoding ? IDENTITY_TYPE : getValueType(element, library);
  const pages = await Array.fromAsync(readDataPages(file, leaf, windowBytes, library));
  const cellsByValues = new Map<unknown, unknown[]>();
  const data = pages.map(({ values, codes }) => {
    const cells = cellsByValues.getOrInsertComputed(values, () =>
      Array.from(values, (value) => toCell(value as never)),
    );
    return codes ? Array.from(codes, (code) => cells[code]) : cells;
  });
  function concatLevels(key: 'definitionLevels' | 'repetitionLevels'): Uint8Array {
    const levels = new Uint8Array(pages.reduce((sum, page) => sum + page.levelCount, 0));
    let position = 0;
    for (const page of pages)
      levels.set(expandRun(page[key], page.levelCount), (position += page.levelCount) - page.levelCount);
    return levels;
  }
  return {
    skipped: 0,
    data,
    definitionLevels: concatLevels('definitionLevels'),
    repetitionLevels: concatLevels('repetitionLevels'),
  };
}

/** Lists become arrays, and structs and maps become objects. The row group's chunk of the field is assembled at once. */
async function* readNestedField(field: FieldChunk): AsyncGenerator<ColumnChunk> {
  const { node, leaves, rowCount, library } = field;
  const columns = new Map<string, Awaited<ReturnType<typeof readNestedLeaf>>>();
  for (const leaf of leaves) {
    const column = await readNestedLeaf(field, leaf);
    const startCount = column.repetitionLevels.reduce((count, level) => count + +(level === 0), 0);
    assertValid(
      startCount === rowCount && column.repetitionLevels[0] === 0,
      'the repetition levels do not match the row count',
    );
    columns.set(leaf.metadata.path_in_schema.join('.'), column);
  }
  const values: unknown[] = library.assembleColumn(node, columns, library.DEFAULT_PARSERS, 0, rowCount);
  const hasVariant = leaves.some(({ schemaPath }) => schemaPath.some(isVariant));
  yield { rowCount, column: { type: 'mixed', values: hasVariant ? values.map(toJsonValue) : values } };
}

export function isNestedField({ element, children }: SchemaTree): boolean {
  return children.length > 0 || element.repetition_type === 'REPEATED';
}

export function readField(field: FieldChunk): AsyncGenerator<ColumnChunk> {
  return isNestedField(field.node) ? readNestedField(field) : readFlatField(field);
}
