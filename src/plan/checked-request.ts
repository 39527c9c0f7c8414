import type { Component } from '../components/define-component.ts';
import type { AllColumns, IsOpen, TideRequest, WithAttributes } from './request-types.ts';

/* Each `Expected...` type rebuilds part of a literal request, with the valid names in place of the provided ones. */

type Keys<T> = T extends unknown ? (keyof T & string) | `${keyof T & number}` : never;
type Property<T, Key> = T extends unknown ? (Key extends keyof T ? T[Key] : never) : never;

/** The names inside a value. Those of an untyped value or an array are not checked. */
type InnerNames<Value, Name> = unknown extends Value
  ? string
  : Value extends readonly unknown[]
    ? string
    : Value extends Date | string | number | boolean | null | undefined
      ? never
      : Keys<Value> | NestedPaths<Value, Name>;

/** The dotted paths that share a prefix with `Name`. Only that prefix is expanded, so `T` may be recursive. */
type NestedPaths<T, Name> = Name extends `${infer Head}.${infer Rest}`
  ? `${Head}.${InnerNames<Property<T, Head>, Rest>}`
  : never;

type IsUntyped<T> = 0 extends 1 & T ? true : [Keys<T>] extends [never] ? true : false;

/** The field names of records `T` that are valid for `Name`. A `string` that is not a literal is always valid. */
export type FieldName<T, Name> = string extends Name
  ? string
  : // The plain `keyof` can be resolved where `T` is a type parameter.
    (keyof T & string) | (IsUntyped<T> extends true ? string : Keys<T> | NestedPaths<T, Name>);

type UnknownKey<Key> = `Unknown key: ${Key & string}`;
type MatchingSpec<Valid, Spec> = Spec extends { op: infer Op }
  ? Extract<Valid, { op: Op }>
  : Exclude<Valid, string>;

/** A field name, or an object of type `Valid` whose `field`, `by`, `along` and `columns` are names in `T`. */
type ExpectedSpec<Spec, Valid, T> = Spec extends string
  ? FieldName<T, Spec>
  : {
      [Key in keyof Spec]: Key extends Keys<MatchingSpec<Valid, Spec>>
        ? Key extends 'field' | 'by' | 'along'
          ? ExpectedSpec<Spec[Key], never, T>
          : Key extends 'columns'
            ? ExpectedSpecs<Spec[Key], never, T>
            : Spec[Key]
        : UnknownKey<Key>;
    };

type ItemType<Collection> = Collection extends readonly (infer Item)[] ? Item : Collection[keyof Collection];

/** A list or record of specs, of type `Valid`. */
export type ExpectedSpecs<Specs, Valid, T> = {
  [Key in keyof Specs]: ExpectedSpec<Specs[Key], ItemType<Valid>, T>;
};

/** The names are unknown if the records are untyped, or the attributes are not known until the request runs. */
type InputColumns<Request, T> = 'attributes' extends keyof Request
  ? [IsUntyped<T>, Request] extends [false, { attributes: object }]
    ? WithAttributes<T, Request>
    : unknown
  : T;
type OutputColumns<Request, T, Custom extends Component> =
  true extends IsOpen<Request>
    ? unknown
    : AllColumns<
        Request,
        IsUntyped<InputColumns<Request, T>> extends true ? Record<string, unknown> : T,
        Custom
      >;

type ExpectedStage<
  Request,
  Key extends keyof Request,
  Valid,
  T,
  Custom extends Component,
> = Key extends 'window'
  ? ExpectedSpec<Request[Key], Valid, T>
  : Key extends 'filters' | 'fields'
    ? ExpectedSpecs<Request[Key], Valid, T>
    : Key extends 'attributes' | 'groupBy' | 'aggregate'
      ? ExpectedSpecs<Request[Key], Valid, InputColumns<Request, T>>
      : Key extends 'overlays' | 'sort'
        ? ExpectedSpecs<Request[Key], Valid, OutputColumns<Request, T, Custom>>
        : Key extends 'return'
          ? ExpectedSpec<Request[Key], Valid, OutputColumns<Request, T, Custom>>
          : Request[Key];

/** `Request` as it must be over records `T`. `Valid` is the type of a request or of a facet spec. */
export type ExpectedRequest<Request, T, Custom extends Component, Valid = TideRequest<Custom>> = {
  [Key in keyof Request]: Key extends keyof Valid
    ? ExpectedStage<Request, Key, NonNullable<Valid[Key]>, T, Custom>
    : UnknownKey<Key>;
};

/** `Provided` if it is valid. Otherwise `Expected`, so that the compiler reports the error at the invalid name. */
export type Checked<Provided, Expected> = [Provided] extends [Expected] ? Provided : NoInfer<Expected>;

/**
 * A request whose field names and keys are checked against records of type `T`. Untyped records, and a request
 * of type `TideRequest`, accept any name.
 */
export type CheckedRequest<Request, T, Custom extends Component = never> = Checked<
  Request,
  ExpectedRequest<Request, T, Custom>
>;

/** A list of requests, each checked against records of type `T`. */
export type CheckedRequests<Requests, T, Custom extends Component = never> = Checked<
  Requests,
  { [Index in keyof Requests]: ExpectedRequest<Requests[Index], T, Custom> }
>;
