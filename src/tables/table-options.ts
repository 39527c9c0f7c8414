import type { SchedulerLike } from 'rxjs';
import { EPOCHS } from '../components/epoch.ts';
import {
  abortSignalValidator,
  checkArgument,
  checkOptions,
  countValidator,
  createEnumValidator,
  durationValidator,
  functionValidator,
  objectValidator,
  schedulerValidator,
  stringValidator,
  type Validators,
} from '../core/options.ts';
import type { FieldName } from '../plan/checked-request.ts';
import type { RequestLimits } from '../plan/limits.ts';
import type { Row } from '../plan/request-types.ts';
import type { AgeRetentionOptions } from './age-retention.ts';
import type { Change } from './changes.ts';
import { fieldsValidator } from './table-backend.ts';

/** Which rows are deleted as a table grows: the first inserted beyond `maxRows`, and those older than `maxAge`. */
export type Retention = { readonly maxRows: number } | (AgeRetentionOptions & { readonly maxRows?: number });

/** `Key`, if it is a field of `T`. Without the plain keys, the compiler would report another name against `never`. */
type KeyField<T, Key> = (Key & NoInfer<FieldName<T, Key>>) | NoInfer<keyof T & string>;

/** The options of `createTable`. `Value` is what the source emits, and `T` is a row. */
export interface TableOptions<Value = Row, T = Value, Key extends string = string> {
  /** The field, or the fields, that identify a row. Without it the table only appends. */
  readonly key?: KeyField<T, Key> | readonly KeyField<T, Key>[] | undefined;
  /** Returns a change, a list of changes, or undefined to ignore the value. Default: `{ upsert: value }`. */
  readonly toChange?: ((value: Value) => Change<T> | readonly Change<T>[] | undefined) | undefined;
  /** Which rows are deleted as the table grows. Default: none. */
  readonly retention?: Retention | undefined;
  /** The limits of each query. `memoryBytes` also applies to the rows: past it the table fails. */
  readonly limits?: RequestLimits | undefined;
  /** The clock of `every`, `retention` and windows. Default: `asyncScheduler`. */
  readonly scheduler?: SchedulerLike | undefined;
  /** Unsubscribes from the source, and fails the queries with the signal's reason. */
  readonly signal?: AbortSignal | undefined;
}

const TABLE_VALIDATORS: Validators<TableOptions> = {
  key: fieldsValidator,
  toChange: functionValidator,
  retention: objectValidator,
  limits: objectValidator,
  scheduler: schedulerValidator,
  signal: abortSignalValidator,
};

export function checkTableOptions(options: TableOptions<never, unknown>): void {
  checkOptions('createTable', options, TABLE_VALIDATORS);
  if (!options.retention) return;
  const retention: Partial<AgeRetentionOptions & { maxRows: number }> = options.retention;
  checkOptions('retention', retention, {
    maxRows: countValidator,
    field: stringValidator,
    maxAge: durationValidator,
    epoch: createEnumValidator(...EPOCHS),
  });
  const { maxRows, field, maxAge } = retention;
  const isComplete = (field === undefined) === (maxAge === undefined) && (field ?? maxRows) !== undefined;
  checkArgument('createTable', 'retention', retention, [
    '{ maxRows } or { field, maxAge }',
    () => isComplete,
  ]);
}
