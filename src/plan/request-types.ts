import type { Component } from '../components/define-component.ts';
import type { DateValue } from '../components/keys.ts';
import type { Entries, Scalar, SchemaInput } from '../core/schema.ts';
import type { WINDOW_ENTRIES } from './schema.ts';
import type { OPERATORS } from './operator-table.ts';

type Table = typeof OPERATORS;
type Aggregators = Table['aggregators'];

type OperatorSpec<Operators extends Record<string, { readonly params: Entries }>> = {
  [Op in keyof Operators]: Readonly<{ op: Op } & SchemaInput<Operators[Op]['params']>>;
}[keyof Operators];

/** An entry of a request's `filters`: `{ op, ...parameters }`, where `op` is a filter. */
export type FilterSpec = OperatorSpec<Table['filters']>;
/** An entry of a request's `attributes`: `{ op, ...parameters }`, where `op` computes a derived column. */
export type AttributeSpec<Custom extends Component = never> =
  OperatorSpec<Table['attributes']> | CustomSpec<Custom>;
/** An entry of a request's `groupBy`: a field name, or `{ op, ...parameters }`, where `op` is a grouper. */
export type GrouperSpec = string | OperatorSpec<Table['groupers']>;
/** An entry of a request's `overlays`: `{ op, ...parameters }`, where `op` is a window function over the result. */
export type OverlaySpec = OperatorSpec<Table['overlays']>;
export type SlotOverlaySpec = OperatorSpec<Table['compositionOverlays']>;
/** An entry of a request's `aggregate`: `{ op, ...parameters }`, where `op` is an aggregator. */
export type AggregateSpec<Custom extends Component = never> = OperatorSpec<Aggregators> | CustomSpec<Custom>;
type CustomSpec<Custom> = Custom extends Component
  ? { readonly op: Custom['name']; readonly field: string; readonly options?: unknown }
  : never;

/** An analytic query as plain JSON. The stages run in this order, and each is optional. */
export interface TideRequest<Custom extends Component = never> {
  /** Aggregates only the records in a sliding window of event time, of `size` and `step` in milliseconds. */
  readonly window?: Readonly<SchemaInput<typeof WINDOW_ENTRIES>> | undefined;
  /** An expression that a row must satisfy, such as `amount > 100`. */
  readonly where?: string | undefined;
  /** Filters that a row must all pass. */
  readonly filters?: readonly FilterSpec[] | undefined;
  /** Derived columns, by name. */
  readonly attributes?: Readonly<Record<string, AttributeSpec<Custom>>> | undefined;
  /** The group keys. Each adds a column to the result. */
  readonly groupBy?: readonly GrouperSpec[] | undefined;
  /** The aggregates of each group, by column name. */
  readonly aggregate?: Readonly<Record<string, AggregateSpec<Custom>>> | undefined;
  /** Window functions over the result rows, by name. */
  readonly overlays?: Readonly<Record<string, OverlaySpec>> | undefined;
  /** The sort keys of the result. A string sorts by that column, ascending. */
  readonly sort?: readonly (string | { readonly field: string; readonly desc?: boolean })[] | undefined;
  /** The number of result rows to skip, after `sort` and before `limit`. Default: 0. */
  readonly offset?: number | undefined;
  /** The maximum number of result rows. 0 means no limit. */
  readonly limit?: number | undefined;
  /** The columns to return, the precision of their numbers, and whether to include `components`. */
  readonly return?:
    | { readonly columns?: readonly string[]; readonly precision?: number; readonly components?: boolean }
    | undefined;
  /** The IANA time zone of date groups and of times without an offset. Default: `'UTC'`. */
  readonly timeZone?: string | undefined;
  /** Whether a value that cannot be converted fails the request, or is counted in `issues`. Default: `'fail'`. */
  readonly onInvalid?: 'fail' | 'skip' | undefined;
}

export type Row = Readonly<Record<string, unknown>>;

type Flat<T> = { readonly [Key in keyof T]: T[Key] } & {};
type AsKey<Value> = unknown extends Value
  ? Scalar
  : Value extends DateValue
    ? string
    : Value extends Scalar
      ? Value
      : null;
type IsIn<T, Field> = true extends (T extends unknown ? (Field extends keyof T ? true : never) : never)
  ? true
  : false;
type At<T, Field> = T extends unknown ? (Field extends keyof T ? T[Field] : undefined) : never;
/** The value of a field or a dotted path, in any member of a union. Unknown where no member has it. */
type ValueIn<T, Field> =
  IsIn<T, Field> extends true
    ? At<T, Field>
    : Field extends `${infer Head}.${infer Rest}`
      ? IsIn<T, Head> extends true
        ? ValueIn<At<T, Head>, Rest>
        : unknown
      : unknown;
export type KeyIn<T, Field> = AsKey<ValueIn<T, Field>>;

type GroupName<Spec> = Spec extends string
  ? Spec
  : Spec extends { as: infer As extends string }
    ? As
    : Spec extends { field: infer Field extends string }
      ? Field
      : never;
type DateKey<Unit, Key> = Key extends 'epoch' ? number : Unit extends 'weekday' ? number : string;
type GroupKey<Spec, T> = Spec extends string
  ? KeyIn<T, Spec>
  : Spec extends { op: 'category'; field: infer Field }
    ? KeyIn<T, Field>
    : | (Spec extends { op: 'date'; unit: infer Unit }
          ? DateKey<Unit, 'key' extends keyof Spec ? Spec['key'] : 'label'>
          : number)
      | null;
type GroupColumns<Request, T> = Request extends { groupBy: readonly (infer Spec)[] }
  ? { [Each in Spec as GroupName<Each>]: GroupKey<Each, T> }
  : unknown;

type AggregatorFor<Spec, Custom extends Component> = Spec extends { op: infer Op }
  ? Op extends keyof Aggregators
    ? Aggregators[Op]
    : Extract<Custom, { name: Op }>['aggregator']
  : never;
type AggregateValue<Spec, T, Custom extends Component> = Spec extends {
  op: 'min' | 'max' | 'mode';
  field: infer Field;
}
  ? | Extract<KeyIn<T, Field>, ReturnType<AggregatorFor<Spec, Custom>['getValue']>>
    | (Spec extends { op: 'mode' } ? never : string extends ValueIn<T, Field> ? number : never)
    | null
  : ReturnType<AggregatorFor<Spec, Custom>['getValue']>;
type AggregateColumns<Request, T, Custom extends Component> = Request extends { aggregate: infer Specs }
  ? { [Name in keyof Specs]: AggregateValue<Specs[Name], T, Custom> }
  : unknown;
type PendingNames<Request, Custom extends Component> = Request extends { aggregate: infer Specs }
  ? {
      [Name in keyof Specs]: 'none' extends AggregatorFor<Specs[Name], Custom>['mergeability'] ? Name : never;
    }[keyof Specs]
  : never;

type Attributes<Request> = Request extends { attributes: infer Specs }
  ? { [Name in keyof Specs]: Specs[Name] extends { op: 'formula' } ? Scalar : number | null }
  : {};
/** `Omit` would merge the members of a union, and lose the named keys beside an index signature. */
type Without<T, Names> = { [Key in keyof T as Key extends Names ? never : Key]: T[Key] };
export type WithAttributes<T, Request> = Request extends { attributes: object }
  ? Without<T, keyof Attributes<Request>> & Attributes<Request>
  : T;

/** An empty stage is the same as an absent one. */
type Aggregates<Request> =
  | (Request extends { groupBy: readonly (infer Spec)[] } ? Spec : never)
  | (Request extends { aggregate: infer Specs } ? keyof Specs : never);
export type AllColumns<Request, T, Custom extends Component> = [Aggregates<Request>] extends [never]
  ? WithAttributes<T, Request>
  : GroupColumns<Request, WithAttributes<T, Request>> &
      AggregateColumns<Request, WithAttributes<T, Request>, Custom>;
type Projected<Request, Columns> = Request extends {
  return: { columns: readonly (infer Names extends string)[] };
}
  ? Request extends { return: { columns: readonly [] } }
    ? Columns
    : Request extends { return: { columns: readonly [string, ...string[]] } }
      ? { [Name in Names]: ValueIn<Columns, Name> }
      : Partial<Columns>
  : Columns;
/** A request whose stages are not known until it runs, such as one that a user builds at run time. */
export type IsOpen<Request> = 0 extends 1 & Request
  ? true
  : {
      [Stage in 'groupBy' | 'aggregate']: Stage extends keyof Request
        ? undefined extends Request[Stage]
          ? true
          : never
        : never;
    }['groupBy' | 'aggregate'];

/** A row of the final result of `Request` over records of type `T`. */
export type ResultRow<Request, T = Row, Custom extends Component = never> =
  true extends IsOpen<Request> ? Row : Flat<Projected<Request, AllColumns<Request, T, Custom>>>;

/** A row of a chunk: aggregates of class `none` are absent until the last. */
export type RunningRow<Request, T = Row, Custom extends Component = never> =
  true extends IsOpen<Request> ? Row : Pending<ResultRow<Request, T, Custom>, PendingNames<Request, Custom>>;
type Pending<Columns, Names> = [Names] extends [never]
  ? Columns
  : Flat<Without<Columns, Names> & Partial<Pick<Columns, Names & keyof Columns>>>;
