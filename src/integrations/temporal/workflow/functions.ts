import { checkJson } from '../../../core/canonical.ts';
import { formatValue, TideError } from '../../../core/errors.ts';
import { runValidation } from './failures.ts';
import type { Argument, FunctionCall, Predicate, Target } from './protocol.ts';

declare const typed: unique symbol;

/** The name of a function that is registered on the worker, with its type. */
export interface FunctionRef<Fn> {
  readonly [typed]: Fn;
}

/** What a registered function receives where the workflow passed `stream.appender()`. */
export interface FunctionAppender<T> {
  /** Buffers one record, whose `body` must be JSON. */
  append(body: T): void;
}

/** The result of `WorkflowStream.appender`, to pass as an argument of a registered function factory. */
export type AppenderRef<T> = FunctionRef<FunctionAppender<T>>;

type AnyFunction = (...args: never[]) => unknown;

type ArgumentRefs<Args> = {
  [Index in keyof Args]: Args[Index] extends FunctionAppender<infer T> ? AppenderRef<T> : Args[Index];
};

/** References to the registered functions. A function factory is called with its arguments. */
export type FunctionProxy<Functions> = {
  readonly [Name in keyof Functions]: Functions[Name] extends (...args: infer Args) => infer Created
    ? 0 extends 1 & Created
      ? FunctionRef<Functions[Name]>
      : [Created] extends [AnyFunction]
        ? (...args: ArgumentRefs<Args>) => FunctionRef<Created>
        : FunctionRef<Functions[Name]>
    : never;
};

/** A registered function, or an expression such as `kind == "tool_call"`. */
export type PredicateRef<T> = FunctionRef<(record: T) => boolean> | string;

export const REGISTRATION_HINT =
  'Register it on the worker, with new StreamsPlugin({ store, functions: { isToolCall } }), and name it in the workflow: const fns = proxyFunctions<typeof functions>(); stream.filter(fns.isToolCall, options).';

const calls = new WeakMap<object, FunctionCall>();
const appenders = new WeakMap<object, Argument>();

export function createAppenderRef<T>(target: Target, live: boolean): AppenderRef<T> {
  // A class instance, so that an appender nested in another argument is rejected instead of serialized as {}.
  const ref = new (class NestedAppender {})();
  appenders.set(ref, { appender: target, live: live || undefined });
  return ref as AppenderRef<T>;
}

function toArgument(name: string, value: unknown, index: number): Argument {
  const appender = appenders.get(value as object);
  if (appender) return appender;
  if (value !== undefined) runValidation(() => checkJson(value, `${name}: arguments[${index}]`));
  return { json: value };
}

function createFunctionRef(name: string): object {
  const ref = (...args: unknown[]): object => {
    const boundRef = {};
    calls.set(boundRef, { name, args: args.map((value, index) => toArgument(name, value, index)) });
    return boundRef;
  };
  calls.set(ref, { name });
  return ref;
}

/**
 * Returns references to the functions that are registered on the worker, since a closure cannot leave a workflow.
 *
 * ```ts
 * const fns = proxyFunctions<typeof functions>();
 * await tokens.filter(fns.isToolCall, options);      // isToolCall: (record) => boolean
 * await tokens.filter(fns.longerThan(80), options);  // longerThan: (length) => (record) => boolean
 * ```
 */
export function proxyFunctions<Functions>(): FunctionProxy<Functions> {
  return new Proxy({} as FunctionProxy<Functions>, {
    get: (_, name) => (typeof name === 'string' ? createFunctionRef(name) : undefined),
  });
}

export function toFunctionCall(functionName: string, ref: unknown): FunctionCall {
  return runValidation(() => {
    const call = calls.get(ref as object);
    if (call) return call;
    const problem =
      typeof ref === 'function'
        ? 'a closure cannot leave a workflow'
        : `${formatValue(ref)} is not a function`;
    throw new TideError('UNKNOWN_FUNCTION', `${functionName}: ${problem}. ${REGISTRATION_HINT}`);
  });
}

export function toPredicate(functionName: string, ref: unknown): Predicate {
  return typeof ref === 'string' ? { expression: ref } : toFunctionCall(functionName, ref);
}
