import type { ScratchPools } from '../components/scratch-pool.ts';
import { OBJECT_BYTES } from '../core/byte-length.ts';
import type { Column } from '../core/columns.ts';
import { foldCase, getOwnField, setField } from '../core/field-access.ts';
import type { Row } from '../plan/request-types.ts';
import { FieldVector } from './field-vector.ts';
import { IntegerVector } from './integer-vector.ts';
import { RowIds } from './row-ids.ts';

interface Field {
  readonly name: string;
  readonly vector: FieldVector;
  shapeCount: number;
}

/** The fields that some rows have, in order. It tells a missing field from a null one. */
interface Shape {
  readonly id: number;
  readonly key: string;
  readonly names: readonly string[];
  readonly fields: readonly Field[];
  rowCount: number;
}

/** Rows as one vector for each top-level field. The ids of deleted rows are reused, and unused fields are freed. */
export class RowStore {
  readonly ids = new RowIds();
  readonly #fields = new Map<string, Field>();
  /** How many fields have each case-folded name. */
  readonly #foldedNameCounts = new Map<string, number>();
  readonly #shapesByKey = new Map<string, Shape>();
  readonly #shapesById: (Shape | undefined)[] = [];
  readonly #freeShapeIds: number[] = [];
  #lastShape: Shape | undefined;
  readonly #shapeIds = new IntegerVector();
  /** Each row's sequence and offset, minus what it would be if rows of consecutive offsets had only been appended. */
  readonly #sequences = new IntegerVector();
  readonly #offsets = new IntegerVector();
  #lastSequence = 0;

  /** Stores `row` under a new id, and returns it. */
  insert(row: Row, offset: number): number {
    const id = this.ids.allocate();
    const shape = this.#writeRow(id, row, offset);
    this.#sequences.set(id, ++this.#lastSequence - id);
    this.#shapeIds.set(id, shape.id);
    shape.rowCount++;
    return id;
  }

  /** Replaces all fields of a row. */
  write(id: number, row: Row, offset: number): void {
    const shape = this.#writeRow(id, row, offset);
    if (shape.id === this.#shapeIds.get(id)) return;
    this.#releaseShape(id, shape.fields);
    this.#shapeIds.set(id, shape.id);
    shape.rowCount++;
  }

  /** Overwrites the fields of a row that `patch` has, except with undefined. */
  merge(id: number, patch: Row, offset: number): void {
    const { names, fields } = this.#getShape(id);
    for (const name in patch) {
      if (patch[name] === undefined) continue;
      const index = names.indexOf(name);
      if (index >= 0) fields[index]!.vector.set(id, patch[name]);
      else {
        this.write(id, { ...this.getRecord(id), [name]: null }, offset);
        return this.merge(id, patch, offset);
      }
    }
    this.#offsets.set(id, offset + 1 - id);
  }

  delete(id: number): void {
    this.#releaseShape(id, []);
    this.ids.delete(id);
  }

  getSequence(id: number): number {
    return this.#sequences.get(id) + id;
  }

  getOffset(id: number): number {
    return this.#offsets.get(id) + id - 1;
  }

  getRecord(id: number): Row {
    const record = {};
    for (const { name, vector } of this.#getShape(id).fields) setField(record, name, vector.get(id));
    return record;
  }

  /** Returns undefined if `name` may refer to different fields in different rows. */
  gatherColumn(name: string, ids: Int32Array, scratch: ScratchPools): Column | undefined {
    const field = this.#fields.get(name);
    if (!field) return this.#gatherNestedColumn(name, ids, scratch);
    const isInAllRows = field.shapeCount === this.#shapesByKey.size;
    if (!isInAllRows && (name.includes('.') || this.#foldedNameCounts.get(foldCase(name))! > 1))
      return undefined;
    return field.vector.gather(ids, this.ids.limit, scratch);
  }

  getByteLength(): number {
    let byteLength =
      this.ids.getByteLength() +
      this.#shapeIds.getByteLength() +
      this.#sequences.getByteLength() +
      this.#offsets.getByteLength();
    for (const { vector, shapeCount } of this.#fields.values())
      byteLength += vector.getByteLength() + OBJECT_BYTES * shapeCount;
    return byteLength;
  }

  /** Reads a dotted path from the cells of its first field alone. */
  #gatherNestedColumn(name: string, ids: Int32Array, scratch: ScratchPools): Column | undefined {
    const [rootName, ...path] = name.split('.');
    const vector = this.#fields.get(rootName!)?.vector;
    if (!vector || this.#foldedNameCounts.has(foldCase(name))) return undefined;
    const values = scratch.mixed.allocate(ids.length);
    for (let row = 0; row < ids.length; row++) values[row] = path.reduce(getOwnField, vector.get(ids[row]!));
    return { type: 'mixed', values };
  }

  #getShape(id: number): Shape {
    return this.#shapesById[this.#shapeIds.get(id)]!;
  }

  /** Writes the cells and the offset of a row, and returns its shape. */
  #writeRow(id: number, row: Row, offset: number): Shape {
    let shape = this.#lastShape;
    if (!shape || !writeCells(shape, id, row)) writeCells((shape = this.#resolveShape(row)), id, row);
    this.#offsets.set(id, offset + 1 - id);
    return shape;
  }

  #resolveShape(row: Row): Shape {
    const names = Object.keys(row);
    const key = JSON.stringify(names);
    return (this.#lastShape = this.#shapesByKey.getOrInsertComputed(key, () => {
      const id = this.#freeShapeIds.pop() ?? this.#shapesById.length;
      const fields = names.map((name) => this.#retainField(name));
      return (this.#shapesById[id] = { id, key, names, fields, rowCount: 0 });
    }));
  }

  /** Removes a row from its shape, and frees its cells other than those of `retainedFields`. */
  #releaseShape(id: number, retainedFields: readonly Field[]): void {
    const shape = this.#getShape(id);
    for (const field of shape.fields) if (!retainedFields.includes(field)) field.vector.set(id, null);
    if (--shape.rowCount > 0) return;
    this.#shapesByKey.delete(shape.key);
    this.#shapesById[shape.id] = undefined;
    this.#freeShapeIds.push(shape.id);
    if (this.#lastShape === shape) this.#lastShape = undefined;
    for (const field of shape.fields) this.#releaseField(field);
  }

  #retainField(name: string): Field {
    const field = this.#fields.getOrInsertComputed(name, () => {
      this.#countFoldedName(name, 1);
      return { name, vector: new FieldVector(), shapeCount: 0 };
    });
    field.shapeCount++;
    return field;
  }

  #releaseField(field: Field): void {
    if (--field.shapeCount > 0) return;
    this.#fields.delete(field.name);
    this.#countFoldedName(field.name, -1);
  }

  #countFoldedName(name: string, change: number): void {
    const foldedName = foldCase(name);
    const count = (this.#foldedNameCounts.get(foldedName) ?? 0) + change;
    if (count > 0) this.#foldedNameCounts.set(foldedName, count);
    else this.#foldedNameCounts.delete(foldedName);
  }
}

/** Returns false if `row` has another shape. The cells that were written until then are those of its own fields. */
function writeCells({ names, fields }: Shape, id: number, row: Row): boolean {
  let index = 0;
  for (const name in row) {
    if (name !== names[index]) return false;
    fields[index++]!.vector.set(id, row[name]);
  }
  return index === names.length;
}
