import { isAsyncFunction, isPromise } from 'node:util/types';
import { getErrorMessage, formatValue, TideError } from '../../../core/errors.ts';
import { formatSuggestion, findSuggestion } from '../../../core/suggestions.ts';
import type { CallScope } from '../../../stores/call-scope.ts';
import type { Callable, PipelineResolver, PredicateFunction } from '../../../stores/pipeline-runner.ts';
import { compileRecordExpression } from '../../../stores/record-expression.ts';
import { REGISTRATION_HINT, type FunctionAppender } from '../workflow/functions.ts';
import type { FunctionCall, Predicate, Target } from '../workflow/protocol.ts';

export type Functions = Readonly<Record<string, (...args: never[]) => unknown>>;

function createAsyncError(name: string): TideError {
  const message = `Function ${formatValue(name)} is asynchronous. A stream's functions must be synchronous and pure: read the records first, then do asynchronous work in an activity.`;
  return new TideError('ASYNC_FUNCTION', message, { name });
}

/** Resolves the function names and expressions of one call. */
export class FunctionResolver implements PipelineResolver<FunctionCall, Predicate> {
  /** The incorrect use of a function or expression. It is more specific than the `FUNCTION_THREW` that wraps it. */
  usageError: TideError | undefined;
  private readonly functions: Functions;
  private readonly createAppender: (target: Target) => FunctionAppender<unknown>;
  private readonly scope: CallScope;

  constructor(
    functions: Functions,
    createAppender: (target: Target) => FunctionAppender<unknown>,
    scope: CallScope,
  ) {
    this.functions = functions;
    this.createAppender = createAppender;
    this.scope = scope;
  }

  resolveFunction(call: FunctionCall): Callable {
    const { name } = call;
    const fn = this.instantiate(call);
    if (isAsyncFunction(fn)) throw createAsyncError(name);
    return this.scope.bind((first, second) => {
      const result = fn(first, second);
      if (typeof result === 'function') {
        const message = `Function ${formatValue(name)} returns a function, so call it in the workflow: fns.${name}(...).`;
        throw (this.usageError = new TideError('INVALID_OPTION', message, { name }));
      }
      if (typeof result === 'object' && isPromise(result)) {
        result.catch(() => {});
        throw (this.usageError = createAsyncError(name));
      }
      return result;
    });
  }

  resolvePredicate(predicate: Predicate, isMapped: boolean, recordIndex: number): PredicateFunction {
    if (!('expression' in predicate)) return this.resolveFunction(predicate) as PredicateFunction;
    return compileRecordExpression(
      predicate.expression,
      isMapped,
      recordIndex,
      (error) => (this.usageError = error),
    );
  }

  private instantiate({ name, args }: FunctionCall): Callable {
    if (!Object.hasOwn(this.functions, name)) {
      const hint = formatSuggestion(findSuggestion(name, Object.keys(this.functions)));
      const message = `This worker has no function ${formatValue(name)}.${hint} ${REGISTRATION_HINT}`;
      throw new TideError('UNKNOWN_FUNCTION', message, { name });
    }
    const registered = this.functions[name] as Callable;
    if (!args) return registered;
    if (isAsyncFunction(registered)) throw createAsyncError(name);
    const values = args.map((arg) => ('appender' in arg ? this.createAppender(arg.appender) : arg.json));
    let created: unknown;
    try {
      created = this.scope.bind(registered)(...values);
    } catch (cause) {
      const message = `Function ${formatValue(name)} threw on its arguments: ${getErrorMessage(cause)}`;
      throw new TideError('FUNCTION_THREW', message, { name }, { cause });
    }
    if (typeof created === 'function') return created as Callable;
    const message = `Function ${formatValue(name)} was called with arguments, but did not return a function. Pass it uncalled, or register it as (...args) => (record) => result.`;
    throw new TideError('INVALID_OPTION', message, { name });
  }
}
