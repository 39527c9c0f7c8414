import type { Scalar } from '../core/schema.ts';
import type { KeyIn } from '../plan/request-types.ts';
import type { Facet, NumericFacet, ValuesFacet } from './facet-summary.ts';

type EntryName<Entry> = Entry extends { field: infer Field extends string } ? Field : Entry & string;

/** A field of numbers with no value yet has an empty list. Skipping can make a field of strings numeric. */
type InferredFacet<Value extends Scalar, Spec> = [Value] extends [number]
  ? NumericFacet | ValuesFacet<never>
  : [Extract<Value, number> | (keyof Spec & 'onInvalid')] extends [never]
    ? ValuesFacet<Value>
    : Facet;

type EntryFacet<Entry, Value extends Scalar, Spec> = Entry extends { kind: 'values' }
  ? ValuesFacet<Value>
  : Entry extends { kind: 'numeric' } | { width: number; kind?: undefined }
    ? NumericFacet
    : keyof Entry & ('kind' | 'width') extends never
      ? InferredFacet<Value, Spec>
      : Facet;

/** The facet of each field that `Spec` lists, over records of type `T`. */
export type Facets<Spec extends { readonly fields: readonly unknown[] }, T> = {
  readonly [Entry in Spec['fields'][number] as EntryName<Entry>]: string extends EntryName<Entry>
    ? Facet
    : EntryFacet<Entry, NonNullable<KeyIn<T, EntryName<Entry>>>, Spec>;
};
