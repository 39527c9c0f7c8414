import type { Column } from '../../core/columns.ts';
import { BATCH_ROWS, Projection } from '../columnar/batches.ts';
import type { BinaryFile, ReadBatches } from '../columnar/binary-reader.ts';
import { assertValid, ContentError } from '../columnar/errors.ts';
import type { ReadContext, SourceBatch } from '../define-source.ts';
import type { ArrowOptions } from './arrow.ts';
import {
  EXTRACTION_OPTIONS,
  getValueType,
  readChunk,
  readDictionaryChunk,
  toDictionary,
  TYPE_IDS,
  validateBatch,
} from './columns.ts';
import {
  loadFlechette,
  withCodec,
  type ArrowBatch,
  type DictionaryMessage,
  type Field,
  type Flechette,
  type RecordMessage,
  type Schema,
} from './library.ts';
import { getFieldLayouts, selectField } from './field-layout.ts';
import { readMessages } from './messages.ts';
import { StringEncoder } from './string-encoder.ts';

/** The maximum length of an array. One of nulls takes no bytes, so the size of its message is no bound. */
const MAX_ARRAY_LENGTH = 2 ** 28;

const STRING_TYPE_IDS: readonly number[] = [TYPE_IDS.utf8, TYPE_IDS.largeUtf8, TYPE_IDS.utf8View];

/** The dictionary of a top-level field, which is converted once for all the record batches that use it. */
interface Dictionary {
  readonly cells: unknown[];
  column?: Column | undefined;
}

function getChildFields({ type }: Field): readonly Field[] {
  const valueType = type.typeId === TYPE_IDS.dictionary ? type.dictionary : type;
  return 'children' in valueType ? valueType.children : [];
}

function getDictionaryIds(fields: readonly Field[]): number[] {
  return fields.flatMap((field) => [
    ...(field.type.typeId === TYPE_IDS.dictionary ? [field.type.id] : []),
    ...getDictionaryIds(getChildFields(field)),
  ]);
}

async function* readArrowBatches(
  file: BinaryFile,
  context: ReadContext,
  library: Flechette,
): AsyncGenerator<SourceBatch> {
  const messages = readMessages(file, library);
  const [firstMessage] = (await messages.next()).value ?? [];
  assertValid(firstMessage?.type === 'schema', 'it does not start with a schema');
  const schema: Schema = firstMessage.content;
  if (schema.endianness) throw new ContentError('UNSUPPORTED_FILE', 'it is big-endian');
  const { fields } = schema;
  const projection = new Projection(
    fields.map(({ name, type }) => ({ name, isNested: 'children' in type })),
    context,
    file.name,
  );
  const valueTypes = fields.map(({ type }) => getValueType(type));
  // The indexes of a dictionary have the layout of integers. Decoding them as such avoids decoding it again.
  const indexFields = fields.map((field) =>
    field.type.typeId === TYPE_IDS.dictionary ? { ...field, type: field.type.indices } : field,
  );
  const layouts = getFieldLayouts(schema);
  const dictionaries = new Map<number, Dictionary>();
  const stringEncoders = new Map<number, StringEncoder>();
  let nestedDictionaries: DictionaryMessage[] = [];

  async function decodeRecord(record: RecordMessage, recordFields: Field[]): Promise<ArrowBatch[]> {
    assertValid(
      record.regions.every(
        ({ offset, length }) => offset >= 0 && length >= 0 && offset + length <= record.body.length,
      ),
      'a buffer lies outside its message',
    );
    assertValid(
      [record, ...record.nodes].every(({ length }) => length >= 0 && length <= MAX_ARRAY_LENGTH),
      'an array has an invalid length',
    );
    if (record.length === 0) return [];
    const ids = getDictionaryIds(recordFields);
    const usedDictionaries = nestedDictionaries.filter(({ id }) => ids.includes(id));
    const data = {
      schema: { ...schema, fields: recordFields },
      dictionaries: usedDictionaries,
      records: [record],
    };
    const table = await withCodec(record, library, () => library.createTable(data, EXTRACTION_OPTIONS));
    return table.children.map((column) => column.data[0] as ArrowBatch);
  }

  async function addDictionary(message: DictionaryMessage): Promise<void> {
    const { id, isDelta, data, body } = message;
    const fieldIndex = fields.findIndex(({ type }) => type.typeId === TYPE_IDS.dictionary && type.id === id);
    if (getDictionaryIds(fields.flatMap(getChildFields)).includes(id))
      nestedDictionaries = [...nestedDictionaries.filter((earlier) => isDelta || earlier.id !== id), message];
    if (fieldIndex < 0) return;
    const field = fields[fieldIndex] as Field & { type: { dictionary: Field['type'] } };
    const cells = (isDelta && dictionaries.get(id)?.cells) || [];
    for (const batch of await decodeRecord({ ...data, body }, [{ ...field, type: field.type.dictionary }])) {
      validateBatch(batch, data.length);
      const { toCell } = valueTypes[fieldIndex]!;
      for (const value of batch) cells.push(value == null ? null : toCell(value as never));
    }
    dictionaries.set(id, { cells });
  }

  function readColumn(batch: ArrowBatch, fieldIndex: number, start: number, end: number): Column {
    const { type } = fields[fieldIndex]!;
    const dictionary =
      type.typeId === TYPE_IDS.dictionary && dictionaries.getOrInsert(type.id, { cells: [] });
    const encoder = STRING_TYPE_IDS.includes(type.typeId)
      ? stringEncoders.getOrInsertComputed(fieldIndex, () => new StringEncoder())
      : undefined;
    const chunk = dictionary
      ? readDictionaryChunk(batch, start, end, (dictionary.column ??= toDictionary(dictionary.cells)))
      : (encoder?.encode(batch, start, end) ?? readChunk(batch, start, end, valueTypes[fieldIndex]!));
    return projection.sliceChunk(fieldIndex, chunk, 0, end - start);
  }

  let [offset, previousProgress] = [0, 0];
  for await (const [message, progress] of messages) {
    if (message.type === 'dictionary')
      await addDictionary({ ...message.content, body: await message.readBody() });
    if (message.type !== 'record') continue;
    const { length } = message.content;
    const firstRow = Math.max(context.after + 1 - offset, 0);
    const batches = new Map<number, ArrowBatch>();
    for (const index of firstRow < length ? projection.fieldIndexes : []) {
      const record = await selectField(message.content, message.readBody, layouts[index]!);
      const [batch] = await decodeRecord(record, [indexFields[index]!]);
      validateBatch(batch!, length);
      batches.set(index, batch!);
    }
    for (let start = firstRow; start < length; start += BATCH_ROWS) {
      const end = Math.min(start + BATCH_ROWS, length);
      const columns = new Map(
        projection.fieldIndexes.map((index) => [index, readColumn(batches.get(index)!, index, start, end)]),
      );
      const batchProgress = previousProgress + ((progress - previousProgress) * end) / length;
      yield {
        ...projection.createBatch(columns, end - start),
        offset: offset + start,
        progress: batchProgress,
      };
    }
    offset += length;
    previousProgress = progress;
  }
}

export async function loadArrowDecoder(): Promise<ReadBatches<ArrowOptions>> {
  const library = await loadFlechette();
  return (file, context) => readArrowBatches(file, context, library);
}
