import { defer, distinctUntilChanged, filter, map, takeWhile, type Observable } from 'rxjs';
import { isAmbiguousDate, tryParseDate } from '../components/ambiguous-dates.ts';
import { toBoolean, toNumber } from '../components/coercion.ts';
import { getGroupKey } from '../components/keys.ts';
import { TideError } from '../core/errors.ts';
import type { AnyObservable } from '../core/observable.ts';
import type { Input } from '../core/page.ts';
import type { BatchPage } from '../core/record-batch.ts';
import type { Scalar } from '../core/schema.ts';
import { openPages } from '../operators/open-pages.ts';
import { describeSourceArgument } from './run-plans.ts';

/** A column that `inferColumns` has found. */
export interface InferredColumn {
  /** The name that a request uses. It is a dotted path for a field of a nested object. */
  readonly name: string;
  /** How a request reads most of its values. It is `'unknown'` while all are null or a null token such as `NA`. */
  readonly type: 'number' | 'date' | 'boolean' | 'text' | 'unknown';
  /** Up to 100 of its distinct values, in order of appearance. */
  readonly examples: readonly Scalar[];
}

/** The number of non-null values that determine the type of a column. */
const SAMPLE_SIZE = 1000;
const MAX_EXAMPLES = 100;
const MAX_COLUMNS = 100_000;
const MAX_DEPTH = 16;

class ColumnSample {
  valueCount = 0;
  /** Whether the field has been an object or an array. */
  isContainer = false;
  readonly examples = new Set<Scalar>();
  readonly #typeCounts = { number: 0, date: 0, boolean: 0, text: 0 };
  /** A code such as `00501` would lose digits as a number, and a request rejects a date such as `01/02/2024`. */
  #requiresText = false;

  add(value: Scalar): void {
    const number = toNumber(value);
    if (number === null) return;
    this.valueCount++;
    if (this.examples.size < MAX_EXAMPLES) this.examples.add(value);
    if (typeof value === 'string')
      this.#requiresText ||= typeof number === 'number' ? /^0\d/.test(value) : isAmbiguousDate(value);
    if (typeof number === 'number') this.#typeCounts.number++;
    else if (toBoolean(value) !== undefined) this.#typeCounts.boolean++;
    else this.#typeCounts[tryParseDate(String(value)) ? 'date' : 'text']++;
  }

  getType(): InferredColumn['type'] {
    if (this.valueCount === 0) return 'unknown';
    const majorityType = (['number', 'date', 'boolean'] as const).find(
      (type) => this.#typeCounts[type] > this.valueCount / 2,
    );
    return majorityType && !this.#requiresText ? majorityType : 'text';
  }
}

class ColumnSampler {
  rowCount = 0;
  readonly #samples = new Map<string, ColumnSample>();

  /** Returns whether later pages cannot change the result. */
  addPage({ values, batch, stop }: BatchPage): boolean {
    this.rowCount += values.length;
    for (const record of values)
      if (typeof record === 'object' && record !== null && !Array.isArray(record)) this.#addFields(record);
    const hasFixedFields = batch?.getColumn !== undefined && !batch.hasField;
    const isFull = ({ valueCount }: ColumnSample): boolean => valueCount === SAMPLE_SIZE;
    return stop !== undefined || (hasFixedFields && this.#samples.values().every(isFull));
  }

  getColumns(): InferredColumn[] {
    return [...this.#samples]
      .filter(([, { isContainer, valueCount }]) => !isContainer || valueCount > 0)
      .map(([name, sample]) => ({ name, type: sample.getType(), examples: [...sample.examples] }));
  }

  #addFields(record: object, prefix = '', depth = 1): void {
    for (const key of Object.keys(record)) {
      const sample = this.#samples.get(prefix + key) ?? this.#addSample(prefix + key);
      const cell = (record as Record<string, unknown>)[key];
      if (typeof cell !== 'object' && sample.valueCount === SAMPLE_SIZE) continue;
      const value = getGroupKey(cell);
      if (value === undefined) {
        sample.isContainer = true;
        if (!Array.isArray(cell) && !ArrayBuffer.isView(cell) && depth < MAX_DEPTH)
          this.#addFields(cell as object, `${prefix}${key}.`, depth + 1);
      } else if (sample.valueCount < SAMPLE_SIZE) sample.add(value);
    }
  }

  #addSample(name: string): ColumnSample {
    if (this.#samples.size === MAX_COLUMNS) {
      const message = `inferColumns: the records have more than ${MAX_COLUMNS} different fields.`;
      throw new TideError('INPUT_TOO_LARGE', message, { limit: MAX_COLUMNS });
    }
    const sample = new ColumnSample();
    this.#samples.set(name, sample);
    return sample;
  }
}

const hasSameTypes = (left: readonly InferredColumn[], right: readonly InferredColumn[]): boolean =>
  left.length === right.length &&
  left.every(({ name, type }, index) => name === right[index]!.name && type === right[index]!.type);

/**
 * Emits the columns that a request can name, with their types: after the first 1,000 records, and again whenever a
 * column appears or its type changes. A type is that of most of the column's first 1,000 non-null values.
 *
 * ```ts
 * inferColumns(json(file)).subscribe((columns) => showColumnPicker(columns));
 * ```
 *
 * @param source An Observable of pages or of single records. It is read to its end, unless its format has fixed
 *   columns and each has had 1,000 values.
 * @returns The columns, in order of appearance. It fails with an error of the source, or with `INPUT_TOO_LARGE` past
 *   100,000 columns.
 * @throws `INVALID_OPTION` for an invalid `source`.
 */
export function inferColumns<T>(source: AnyObservable<Input<T>>): Observable<readonly InferredColumn[]> {
  const descriptor = describeSourceArgument('inferColumns', source);
  return defer(() => {
    const sampler = new ColumnSampler();
    // With `columns` set, a source that has fixed columns adds a columnar batch to its pages.
    return openPages(descriptor, { columns: [], rows: true }).pipe(
      map((page) => sampler.addPage(page)),
      takeWhile((isFinal) => !isFinal, true),
      filter((isFinal) => isFinal || sampler.rowCount >= SAMPLE_SIZE),
      map(() => sampler.getColumns()),
      distinctUntilChanged(hasSameTypes),
    );
  });
}
