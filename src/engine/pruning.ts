import { tryParseDate } from '../components/ambiguous-dates.ts';
import { compareValues } from '../components/compare.ts';
import { DAY, TimeZone } from '../components/time-zone.ts';
import type { Scalar } from '../core/schema.ts';
import type { GetValueRange, OpenOptions, ValueRange } from '../core/source.ts';
import { getFieldNames, type Expression } from '../plan/expressions/ast.ts';
import { COMPARISONS } from '../plan/expressions/kernels.ts';
import type { Plan } from '../plan/plan.ts';

/** Whether a cell in `range` may be below, equal to, and above `literal`. Undefined if that is not known. */
function getPossibleOrders(range: ValueRange, literal: Scalar, zone: TimeZone): boolean[] | undefined {
  if (range.type === 'string') {
    // Strings are ordered after coercion, so only equality is decided, and only for a literal that is not coerced.
    // For ASCII, the byte order of the statistics is the order of `<`.
    if (typeof literal !== 'string' || !/^[ -~]*$/.test(literal) || tryParseDate(literal)) return undefined;
    return [true, range.min <= literal && literal <= range.max, true];
  }
  if (
    range.type === 'number'
      ? typeof literal !== 'number'
      : typeof literal !== 'string' || !tryParseDate(literal)
  )
    return undefined;
  if (range.type === 'time' && !(tryParseDate(range.min) && tryParseDate(range.max))) return undefined;
  const [low, high] = [range.min, range.max].map((bound) => Number(compareValues(bound, literal, zone))) as [
    number,
    number,
  ];
  if (Number.isNaN(low + high)) return undefined;
  // A change of the zone's offset can reorder wall-clock times when they are converted to instants.
  const margin = range.type === 'time' && zone.name !== 'UTC' ? DAY : 0;
  return [low - margin < 0, low - margin <= 0 && high + margin >= 0, high + margin > 0];
}

/** Whether `expression` is false for every row in the ranges. It is then also false for a row of nulls. */
function isAlwaysFalse(expression: Expression, getRange: GetValueRange, zone: TimeZone): boolean {
  function excludes(field: Expression, literal: Scalar, outcomes: readonly number[]): boolean {
    const range = field.type === 'field' ? getRange(field.name) : undefined;
    const orders = range && getPossibleOrders(range, literal, zone);
    return orders !== undefined && orders.every((isPossible, order) => !isPossible || outcomes[order] === 0);
  }
  if (expression.type === 'in')
    return expression.values.every((value) => excludes(expression.args[0], value, COMPARISONS.get('==')!));
  if (expression.type !== 'call') return false;
  const { name, args } = expression;
  if (name === '&&') return args.some((operand) => isAlwaysFalse(operand, getRange, zone));
  if (name === '||') return args.every((operand) => isAlwaysFalse(operand, getRange, zone));
  const outcomes = COMPARISONS.get(name);
  const [left, right] = args as [Expression, Expression];
  if (!outcomes) return false;
  if (right.type === 'literal') return excludes(left, right.value, outcomes);
  return left.type === 'literal' && excludes(right, left.value, outcomes.toReversed());
}

/**
 * Returns the `pruneColumns` option for a scan of `plans`. If a condition rejects an entire partition, only the fields
 * of the conditions before it are read, so that the row counts in `components` are those of a full scan.
 */
export function createColumnPruner(plans: readonly Plan[]): OpenOptions['pruneColumns'] {
  // A window advances with the time of every row, even of one that is filtered out.
  if (plans.some(({ conditions, window }) => conditions.length === 0 || window)) return undefined;
  return (getRange) => {
    const requiredFields: string[] = [];
    for (const { conditions, timeZone } of plans) {
      const index = conditions.findIndex(({ expression }) =>
        isAlwaysFalse(expression, getRange, new TimeZone(timeZone)),
      );
      if (index < 0) return undefined;
      requiredFields.push(
        ...conditions.slice(0, index).flatMap(({ expression }) => getFieldNames(expression)),
      );
    }
    return requiredFields;
  };
}
