import * as v from 'valibot';
import type { Column } from '../../core/columns.ts';
import type { Entries, Scalar, SchemaOutput } from '../../core/schema.ts';
import type { BatchView } from '../batch-view.ts';
import type { Mergeability } from '../mergeability.ts';
import type { TimeZone } from '../time-zone.ts';

export interface Grouper<Params extends Entries = Entries, Class extends Mergeability = Mergeability> {
  readonly mergeability: Class;
  readonly params: Params;
  /** Returns the name of a parameter that conflicts with the others, and the problem. */
  findInvalidParam?(params: SchemaOutput<Params>): [name: string, problem: string] | undefined;
  /** Returns the key of each row. */
  getKeys(batch: BatchView, params: SchemaOutput<Params>): Column;
  /** Returns what a result row contains for a key that is not null. Default: the key itself. */
  getLabel?(key: number, params: SchemaOutput<Params>, zone: TimeZone): Scalar;
  /** Returns the number by which a key that is not null is ordered. Default: the key itself. */
  getPosition?(key: number, params: SchemaOutput<Params>, zone: TimeZone): number;
  /** For buckets of time: returns the position of the one that contains an instant. */
  getPositionAt?(instant: number, params: SchemaOutput<Params>, zone: TimeZone): number | undefined;
  /** For `fill`: returns every key whose position is from `first` to `last`, in any order. */
  listKeys?(first: number, last: number, params: SchemaOutput<Params>, zone: TimeZone): Iterable<number>;
  /**
   * For class `none`: returns a function that maps provisional keys to final keys. It is called with the row count
   * of each key that is not null, in key order. `totalCount` is the sum of those counts.
   */
  createKeyFinalizer?(totalCount: number, params: SchemaOutput<Params>): (rowCount: number) => Scalar;
  /** For class `none`: the mergeable grouper to suggest where that class is not allowed. */
  readonly alternative?: string;
}

export function defineGrouper<Params extends Entries, Class extends Mergeability>(
  definition: Grouper<Params, Class>,
): Grouper<Params, Class> {
  return definition;
}

export const FILL_PARAM = { fill: v.optional(v.boolean(), false) };
export const GROUPER_PARAMS = { field: v.string(), as: v.optional(v.string()) };
