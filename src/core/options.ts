import { formatValue, TideError } from './errors.ts';
import { isAnyObservable } from './observable.ts';

/** A description of the valid values, for the error message, and their predicate. */
export type Validator = readonly [expected: string, test: (value: unknown) => boolean];
export type Validators<Options> = { readonly [Key in keyof Options]-?: Validator };

const isIntegerAtLeast = (value: unknown, min: number): boolean =>
  Number.isSafeInteger(value) && (value as number) >= min;

export const countValidator: Validator = [
  'a positive integer, or Infinity',
  (value) => value === Infinity || isIntegerAtLeast(value, 1),
];
export const durationValidator: Validator = [
  'a number of milliseconds, 0 or more',
  (value) => typeof value === 'number' && value >= 0,
];
export const offsetValidator: Validator = [
  'an offset: an integer, -1 or more',
  (value) => isIntegerAtLeast(value, -1),
];
export const functionValidator: Validator = ['a function', (value) => typeof value === 'function'];
export const booleanValidator: Validator = ['true or false', (value) => typeof value === 'boolean'];
export const stringValidator: Validator = ['a string', (value) => typeof value === 'string'];
export const objectValidator: Validator = [
  'an object',
  (value) => typeof value === 'object' && value !== null,
];

export function createEnumValidator(...allowed: readonly unknown[]): Validator {
  return [`one of ${allowed.map(formatValue).join(', ')}`, (value) => allowed.includes(value)];
}

/** Throws `INVALID_OPTION` if `value` fails its validator. `functionName` is the public function that was called. */
export function checkArgument(
  functionName: string,
  name: string,
  value: unknown,
  [expected, test]: Validator,
): void {
  if (test(value)) return;
  const message = `${functionName}: ${name} must be ${expected}, not ${formatValue(value)}.`;
  throw new TideError('INVALID_OPTION', message, { option: name });
}

/** Throws `INVALID_OPTION` for an unknown key or an invalid value. An undefined value counts as omitted. */
export function checkOptions<Options extends object>(
  functionName: string,
  options: Options,
  validators: NoInfer<Validators<Options>>,
): void {
  checkArgument(functionName, 'options', options, objectValidator);
  for (const [key, value] of Object.entries(options)) {
    if (!Object.hasOwn(validators, key)) {
      const message = `${functionName}: unknown option "${key}". It takes ${Object.keys(validators).join(', ')}.`;
      throw new TideError('INVALID_OPTION', message, { option: key });
    }
    if (value !== undefined) checkArgument(functionName, key, value, validators[key as keyof Options]);
  }
}

export const schedulerValidator: Validator = [
  'an RxJS scheduler',
  (value) => typeof (value as { schedule?: unknown } | null)?.schedule === 'function',
];

export const abortSignalValidator: Validator = [
  'an AbortSignal',
  (value) => typeof (value as Partial<AbortSignal> | null)?.aborted === 'boolean',
];

export const observableValidator: Validator = ['an Observable, such as fromRows(rows)', isAnyObservable];
