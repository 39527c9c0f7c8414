import { TideError } from '../core/errors.ts';
import { compilePredicate } from '../requests/predicate.ts';
import type { PredicateFunction } from './pipeline-runner.ts';
import type { StreamRecord } from './types.ts';

/** An expression names the fields of a body, as a request does. `body` is the body itself. */
function toRow(body: unknown): object {
  return typeof body === 'object' && !Array.isArray(body) ? { body, ...body } : { body };
}

/**
 * Implements `PipelineResolver.resolvePredicate` for an expression.
 * @param onError Receives an evaluation error, which is more specific than the `FUNCTION_THREW` that will wrap it.
 */
export function compileRecordExpression(
  expression: string,
  isMapped: boolean,
  recordIndex: number,
  onError: (error: TideError) => void,
): PredicateFunction {
  const matches = compilePredicate(expression);
  return (...args) => {
    const record = args[recordIndex] as StreamRecord;
    try {
      return isMapped ? matches(toRow(record)) : matches(toRow(record.body), record.offset);
    } catch (error) {
      if (error instanceof TideError) onError(error);
      throw error;
    }
  };
}
