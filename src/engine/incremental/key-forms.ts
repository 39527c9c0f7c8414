import type { BatchView } from '../../components/batch-view.ts';
import type { KeyIndex } from '../../components/key-index.ts';
import { getGroupKey } from '../../components/keys.ts';
import { compareNumbers, GroupMultisets } from '../../components/retraction/sorted-multiset.ts';
import { getCell } from '../../core/columns.ts';
import { getRowId, isRetraction, type RowReader } from './row-source.ts';

/**
 * `10` and `"10"` are one key, which a result shows in the form of its first row. A `KeyIndex` keeps the form that it
 * saw first, so this detects when that row has been deleted or preceded by one of the other form.
 */
export class KeyForms {
  #hasBothForms = false;
  /** By key id, once any key has had both forms: twice the sequence of each row, plus 1 if its form is a string. */
  #rows: GroupMultisets<number> | undefined;
  readonly #changedKeyIds = new Set<number>();
  readonly #keyIndex: KeyIndex;
  readonly #field: string;
  readonly #reader: RowReader;

  constructor(keyIndex: KeyIndex, field: string, reader: RowReader) {
    this.#keyIndex = keyIndex;
    this.#field = field;
    this.#reader = reader;
  }

  /** Call it after the keys of `batch` have been added to the index. */
  push(batch: BatchView): void {
    const [keyIndex, rows] = [this.#keyIndex, this.#rows];
    if (!keyIndex.hasAliases) return;
    const [column, keyIds] = [batch.getColumn(this.#field), keyIndex.getIds(batch, this.#field)];
    for (let row = 0; row < batch.rowCount; row++) {
      const [keyId, cell] = [keyIds[row]!, getCell(column, row)];
      const isString = typeof cell === 'string' || typeof getGroupKey(cell) === 'string';
      if (isString !== (typeof keyIndex.keys[keyId] === 'string')) this.#hasBothForms = true;
      if (!rows) continue;
      const item = 2 * this.#reader.getSequence(getRowId(batch, row)) + +isString;
      if (isRetraction(batch)) rows.delete(keyId, item);
      else rows.add(keyId, item);
      this.#changedKeyIds.add(keyId);
    }
  }

  /** Returns true if the index has a key in another form than its first row has. */
  hasStaleKey(): boolean {
    if (!this.#hasBothForms) return false;
    if (!this.#rows) {
      this.#rows = new GroupMultisets(compareNumbers);
      for (const batch of this.#reader.scan()) this.push(batch);
    }
    for (const keyId of this.#changedKeyIds) {
      const firstItem = this.#rows.get(keyId)?.getMin();
      if (firstItem !== undefined && firstItem % 2 !== +(typeof this.#keyIndex.keys[keyId] === 'string'))
        return true;
    }
    this.#changedKeyIds.clear();
    return false;
  }

  getByteLength(): number {
    return this.#rows?.getByteLength() ?? 0;
  }
}
