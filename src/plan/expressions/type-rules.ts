import { isAmbiguousDate, tryParseDate } from '../../components/ambiguous-dates.ts';
import { toBoolean } from '../../components/coercion.ts';
import { isNearUnixEpoch } from '../../components/epoch.ts';
import { parsePeriod } from '../../components/periods.ts';
import { formatValue, type TideError } from '../../core/errors.ts';
import { parseNumber } from '../../core/numbers.ts';
import { createRequestError, type Path, type Scalar } from '../../core/schema.ts';
import { createLiteral, formatExpression, type Expression } from './ast.ts';
import { NUMBER_FUNCTIONS, STRING_FUNCTIONS } from './functions.ts';
import { ARITHMETIC, COMPARISONS } from './kernels.ts';

/** A bit set of the types as which a value can be read: `"2026"` is a number, a date and a string. */
export type TypeSet = number;
const [NUMBER, DATE, BOOLEAN] = [1, 2, 4];
export const STRING = 8;
const ANY = NUMBER | DATE | STRING | BOOLEAN;

/** A number may be epoch milliseconds. */
const COLUMN_TYPES = new Map<unknown, TypeSet>([
  ['number', NUMBER | DATE],
  ['date', DATE],
  ['text', STRING],
  ['string', STRING],
  ['boolean', BOOLEAN],
]);

/** Returns the types of a column whose type has this name. An unknown name allows every type. */
export const getColumnTypes = (name: unknown): TypeSet => COLUMN_TYPES.get(name) ?? ANY;

/** A null fits every type, and an ambiguous date has its own error. */
export function getValueTypes(value: Scalar): TypeSet | undefined {
  if (typeof value === 'number') return isNearUnixEpoch(value) ? NUMBER : NUMBER | DATE;
  if (typeof value !== 'string') return value === null ? undefined : BOOLEAN;
  const number = parseNumber(value);
  if (number === null) return undefined;
  if (tryParseDate(value)) return DATE;
  if (isAmbiguousDate(value)) return ANY;
  // A date with only an hour, as in `2026-03-01T10`, sorts correctly among dates.
  const isPeriod = parsePeriod(value.replace(/T\d\d$/, '')) !== undefined;
  const isBoolean = toBoolean(value) !== undefined;
  return STRING | (number === undefined ? 0 : NUMBER) | (isPeriod ? DATE : 0) | (isBoolean ? BOOLEAN : 0);
}

/** What one part of an expression requires of its operands. */
export interface TypeRule {
  /** The operand that an error points at comes first. */
  readonly operands: readonly Expression[];
  readonly accepts: (left: TypeSet, right: TypeSet) => boolean;
  /** What the operands must be. Two operands must be comparable instead. */
  readonly expected?: 'a number' | 'a condition';
}

const createNumberRule = (operand: Expression): TypeRule => ({
  operands: [operand],
  accepts: (types) => (types & NUMBER) !== 0,
  expected: 'a number',
});

export const createConditionRule = (operand: Expression): TypeRule => ({
  operands: [operand],
  accepts: (types) => (types & (NUMBER | BOOLEAN)) !== 0,
  expected: 'a condition',
});

const createPairRule = (left: Expression, right: Expression, accepts: TypeRule['accepts']): TypeRule => ({
  operands: right.type === 'literal' ? [right, left] : [left, right],
  accepts,
});

const canOrder = (left: TypeSet, right: TypeSet): boolean => (left & right & ~BOOLEAN) !== 0;

/** `"2024-02-31"` is no date, but it is a common bound for the end of a month, and sorts correctly. */
const isPastMonthEnd = (operand: Expression): boolean =>
  operand.type === 'literal' &&
  /^\d{4}-(?:02-(?:29|3[01])|(?:0[469]|11)-31)$/.test(String(operand.value)) &&
  !tryParseDate(String(operand.value));

const isDateLike = (value: Scalar): boolean => /^\d{4}(?:$|[-/]\d\d?(?:$|[-/]\d))/.test(String(value));

/** Values of different types are only unequal, so equality rejects nothing but a failed attempt to write a date. */
function getEqualityRules(left: Expression, right: Expression): TypeRule[] {
  if (![left, right].some((operand) => operand.type === 'literal' && isDateLike(operand.value))) return [];
  return [createPairRule(left, right, (literal, other) => other !== DATE || canOrder(literal, other))];
}

export const isCondition = (expression: Expression): boolean =>
  expression.type === 'in' ||
  (expression.type === 'call' &&
    (COMPARISONS.has(expression.name) ||
      ['!=', '!', '&&', '||'].includes(expression.name) ||
      (STRING_FUNCTIONS.has(expression.name) && expression.args.length === 2)));

/** Returns the rules of a node for its direct operands. */
export function getTypeRules(expression: Expression): TypeRule[] {
  if (expression.type === 'in') {
    const [operand] = expression.args;
    // One value of each type stands for the others.
    const groups = Map.groupBy(expression.values.filter(isDateLike), getValueTypes);
    return [...groups.values()].flatMap(([value]) =>
      getEqualityRules(operand, { ...createLiteral(value!), column: operand.column }),
    );
  }
  if (expression.type !== 'call') return [];
  const { name, args } = expression;
  const [left, right] = args as [Expression, Expression];
  if (ARITHMETIC.includes(name) || NUMBER_FUNCTIONS.has(name)) return args.map(createNumberRule);
  if (name === '==' || name === '!=') return getEqualityRules(left, right);
  if (COMPARISONS.has(name)) return args.some(isPastMonthEnd) ? [] : [createPairRule(left, right, canOrder)];
  // `x == 1 || 2` would be true of every row.
  if (name === '||' && isCondition(left) && right.type === 'literal' && typeof right.value === 'number')
    return [{ ...createConditionRule(right), accepts: () => false }];
  if (name === '&&' || name === '||') return args.map(createConditionRule);
  return name === '!' || name === '?' ? [createConditionRule(left)] : [];
}

type FieldTypes = (name: string) => TypeSet;

export function inferTypes(expression: Expression, getFieldTypes: FieldTypes = () => ANY): TypeSet {
  if (expression.type === 'literal') return getValueTypes(expression.value) ?? ANY;
  if (expression.type === 'field') return getFieldTypes(expression.name);
  if (expression.type === 'in' || isCondition(expression)) return BOOLEAN;
  const { name, args } = expression;
  if (name === '?' || name === '??')
    return inferTypes(args.at(-2)!, getFieldTypes) | inferTypes(args.at(-1)!, getFieldTypes);
  if (name === 'len') return NUMBER;
  return STRING_FUNCTIONS.has(name) ? inferTypes(args[0]!, getFieldTypes) | STRING : NUMBER | DATE;
}

function formatTypes(types: TypeSet): string {
  if (types & NUMBER) return 'a number';
  return types & STRING ? 'a string' : types & DATE ? 'a date' : 'a boolean';
}

/** @param samples For each operand that is a field, one of its values, if known. */
export function createTypeError(
  path: Path,
  { operands, expected }: TypeRule,
  types: readonly TypeSet[],
  samples: readonly unknown[] = [],
): TideError {
  const [first, second] = operands.map((operand, index) => {
    const sample = samples[index] === undefined ? '' : `, such as ${formatValue(samples[index])}`;
    return `${formatExpression(operand)} (${formatTypes(types[index]!)}${sample})`;
  });
  const { column, type } = operands[0]!;
  let problem = expected ? `${first} is not ${expected}.` : `${second} cannot be compared with ${first}.`;
  if (expected === 'a condition')
    problem +=
      type === 'literal'
        ? ' To match one of several values, write x in ["a", "b"].'
        : ' Compare it with a value, or with null.';
  else if (!expected && types.includes(DATE))
    problem +=
      ' Write a date that exists, in quotes and with the year first, as in "2026", "2026-03" or "2026-03-01".';
  const field = operands.find((operand) => operand.type === 'field')?.name;
  return createRequestError(path, column ? `column ${column}: ${problem}` : problem, {
    ...(column && { column }),
    ...(field !== undefined && { field }),
  });
}

/** Throws `INVALID_REQUEST` for the first part of an expression that no values of the fields' types can satisfy. */
export function checkTypes(
  path: Path,
  expression: Expression,
  isFilter: boolean,
  getFieldTypes?: FieldTypes,
): void {
  for (const operand of 'args' in expression ? expression.args : [])
    checkTypes(path, operand, false, getFieldTypes);
  for (const rule of [...getTypeRules(expression), ...(isFilter ? [createConditionRule(expression)] : [])]) {
    const types = rule.operands.map((operand) => inferTypes(operand, getFieldTypes));
    if (!rule.accepts(types[0]!, types[1]!)) throw createTypeError(path, rule, types);
  }
}
