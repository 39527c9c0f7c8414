import { TYPE_IDS } from './columns.ts';
import type { DataType, ReadBody, RecordMessage, Schema } from './library.ts';

/** A position in the flat lists of a record batch. `buffers` excludes the variadic buffers of view arrays. */
interface ListPosition {
  readonly nodes: number;
  readonly buffers: number;
  readonly views: number;
}

/** The entries of one top-level field and its descendants. */
export type FieldLayout = readonly [start: ListPosition, end: ListPosition];

const METADATA_V5 = 4;
/** Any other type has two buffers. */
const BUFFER_COUNTS: Readonly<Record<number, number>> = {
  [TYPE_IDS.null]: 0,
  [TYPE_IDS.runEndEncoded]: 0,
  [TYPE_IDS.struct]: 1,
  [TYPE_IDS.fixedSizeList]: 1,
  [TYPE_IDS.binary]: 3,
  [TYPE_IDS.largeBinary]: 3,
  [TYPE_IDS.utf8]: 3,
  [TYPE_IDS.largeUtf8]: 3,
  [TYPE_IDS.listView]: 3,
  [TYPE_IDS.largeListView]: 3,
};

export function getFieldLayouts({ fields, version = METADATA_V5 }: Schema): FieldLayout[] {
  const position = { nodes: 0, buffers: 0, views: 0 };
  function advance(type: DataType): void {
    position.nodes++;
    // A dense union has offsets, and before version 5 every union had a validity bitmap.
    position.buffers +=
      type.typeId === TYPE_IDS.union
        ? 1 + type.mode + Number(version < METADATA_V5)
        : (BUFFER_COUNTS[type.typeId] ?? 2);
    if (type.typeId === TYPE_IDS.binaryView || type.typeId === TYPE_IDS.utf8View) position.views++;
    if ('children' in type) for (const child of type.children) advance(child.type);
  }
  return fields.map(({ type }) => {
    const start = { ...position };
    advance(type);
    return [start, { ...position }];
  });
}

/** Reads the buffers of one field, and returns them as a record batch of that field alone. */
export async function selectField(
  record: RecordMessage,
  readBody: ReadBody,
  [start, end]: FieldLayout,
): Promise<RecordMessage> {
  const getRegionIndex = ({ buffers, views }: ListPosition): number =>
    record.variadic.slice(0, views).reduce((sum, count) => sum + count, buffers);
  const regions = record.regions.slice(getRegionIndex(start), getRegionIndex(end));
  const filled = regions.filter(({ length }) => length !== 0);
  const bodyEnd = filled.reduce((max, { offset, length }) => Math.max(max, offset + length), 0);
  const bodyStart = filled.reduce((min, { offset }) => Math.min(min, offset), bodyEnd);
  return {
    ...record,
    nodes: record.nodes.slice(start.nodes, end.nodes),
    variadic: record.variadic.slice(start.views, end.views),
    regions: regions.map(({ offset, length }) => ({ offset: length === 0 ? 0 : offset - bodyStart, length })),
    body: await readBody(bodyStart, bodyEnd),
  };
}
