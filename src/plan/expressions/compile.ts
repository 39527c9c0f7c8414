import { isAmbiguousDate, tryParseDate } from '../../components/ambiguous-dates.ts';
import type { BatchView } from '../../components/batch-view.ts';
import { ConversionFailure, createKeyMapper, toBoolean } from '../../components/coercion.ts';
import {
  compareValues,
  createMembershipTest,
  createPeriodComparator,
  DATE_PREFIX,
} from '../../components/compare.ts';
import type { TimeZone } from '../../components/time-zone.ts';
import { BOOLEAN_DICTIONARY, type Column } from '../../core/columns.ts';
import { formatValue } from '../../core/errors.ts';
import { isNullToken } from '../../core/numbers.ts';
import { createRequestError, type Path, type Scalar } from '../../core/schema.ts';
import type { Plan } from '../plan.ts';
import { createCall, createLiteral, formatExpression, type Expression } from './ast.ts';
import { NUMBER_FUNCTIONS, STRING_FUNCTIONS } from './functions.ts';
import * as kernels from './kernels.ts';
import { createTypeGuard } from './type-guard.ts';
import { createConditionRule, getTypeRules, isCondition, type TypeRule } from './type-rules.ts';

/* An expression compiles to closures that each process a whole column. No code is generated. */
export type Evaluator = (batch: BatchView) => Column;
/** Returns 1 or 0 for each row, in an array that the caller may modify. */
export type Predicate = (batch: BatchView) => Int32Array;
type NumberEvaluator = (batch: BatchView) => Float64Array;
type KeyTest = (key: Scalar) => boolean | ConversionFailure;
type Call = Extract<Expression, { type: 'call' }>;

const EXPECTED_BOOLEAN = new ConversionFailure('true or false');

const getLabel = (expression: Expression): string =>
  expression.type === 'field' ? expression.name : formatExpression(expression);
const isNumericCall = ({ name }: Call): boolean =>
  kernels.ARITHMETIC.includes(name) || NUMBER_FUNCTIONS.has(name);

function toCondition(key: Scalar): boolean | ConversionFailure {
  if (typeof key !== 'string') return Boolean(key);
  return isNullToken(key) ? false : (toBoolean(key) ?? EXPECTED_BOOLEAN);
}

/** Whether a value is a string with digits that is neither a date nor a prefix of one. */
const isNonDateWithDigits = (value: Scalar): boolean =>
  typeof value === 'string' && /\d/.test(value) && !DATE_PREFIX.test(value) && !tryParseDate(value);

function compileConstant(value: Scalar): Evaluator {
  let [column, length]: [Column | undefined, number] = [undefined, -1];
  return ({ rowCount }) => {
    if (length >= rowCount) return column!;
    length = rowCount;
    return (column =
      typeof value === 'number' || value === null
        ? { type: 'float64', values: new Float64Array(length).fill(value ?? NaN) }
        : { type: 'dictionary', codes: new Int32Array(length), dictionary: [value] });
  };
}

/** Each branch is evaluated over its own rows only, so a value that the other branch would reject has no effect. */
function evaluateBranches(batch: BatchView, mask: Int32Array, ifTrue: Evaluator, ifFalse: Evaluator): Column {
  const trueColumn = ifTrue(batch.filter(mask));
  return kernels.interleaveColumns(
    batch,
    mask,
    trueColumn,
    ifFalse(batch.filter(kernels.invertMask(batch, mask))),
  );
}

/** The right operand is evaluated only over the rows that the left one has not decided. */
function compileLogical(left: Predicate, right: Predicate, isAnd: boolean): Predicate {
  return (batch) => {
    const mask = left(batch);
    const undecided = batch.filter(isAnd ? mask : kernels.invertMask(batch, mask));
    const rightMask = right(undecided);
    if (undecided === batch) return rightMask;
    const { selection, rowCount } = undecided;
    for (let row = 0; row < rowCount; row++) mask[selection![row]!] = rightMask[row]!;
    return mask;
  };
}

/** Against a literal the test is a function of one cell, so it runs once for each distinct string. */
function compilePairTest(
  left: Expression,
  right: Expression,
  test: (leftKey: Scalar, rightKey: Scalar) => boolean | ConversionFailure,
): (batch: BatchView, leftColumn: Column, rightColumn: Column) => Int32Array {
  const label = getLabel(left);
  if (right.type === 'literal') {
    const testCells = createKeyMapper(label, (key) => test(key, right.value));
    return (batch, leftColumn) => kernels.toMask(batch, testCells(batch, leftColumn));
  }
  const readLeft = createKeyMapper(label, (key) => key);
  const readRight = createKeyMapper(getLabel(right), (key) => key);
  return (batch, leftColumn, rightColumn) => {
    const [leftKeys, rightKeys] = [readLeft(batch, leftColumn), readRight(batch, rightColumn)];
    const results = leftKeys.map((key, row) => {
      const result = test(key, rightKeys[row]!);
      if (typeof result === 'object') batch.reportInvalid(label, row, key, result.expected);
      return result;
    });
    return kernels.toMask(batch, results);
  };
}

/** Compiles the expression at one path of a request. */
export class Compiler {
  readonly #plan: Plan;
  readonly #path: Path;
  readonly #zone: TimeZone;

  constructor(plan: Plan, path: Path, zone: TimeZone) {
    this.#plan = plan;
    this.#path = path;
    this.#zone = zone;
  }

  compileCondition(expression: Expression): Predicate {
    return this.#guardTypes([createConditionRule(expression)], this.#compilePredicate(expression));
  }

  /** Checks `rules` before each evaluation, so a branch that no row reaches is not checked. */
  #guardTypes<Output>(rules: readonly TypeRule[], evaluate: (batch: BatchView) => Output): typeof evaluate {
    const guards = rules
      .filter(({ operands }) => operands.some(({ type }) => type === 'field'))
      .map((rule) => createTypeGuard(this.#plan, this.#path, rule));
    if (guards.length === 0) return evaluate;
    return (batch) => {
      for (const checkBatch of guards) checkBatch(batch);
      return evaluate(batch);
    };
  }

  compileValue(expression: Expression): Evaluator {
    if (expression.type === 'literal') return compileConstant(expression.value);
    if (expression.type === 'field') return (batch) => batch.getColumn(expression.name);
    if (expression.type === 'in' || isCondition(expression)) {
      const predicate = this.#compilePredicate(expression);
      return (batch) => ({ type: 'boolean', codes: predicate(batch), dictionary: BOOLEAN_DICTIONARY });
    }
    if (isNumericCall(expression)) {
      const evaluate = this.#guardTypes(getTypeRules(expression), this.#compileNumericCall(expression));
      return (batch) => ({ type: 'float64', values: evaluate(batch) });
    }
    const { name, args } = expression;
    if (name === '?') {
      const predicate = this.compileCondition(args[0]!);
      const [ifTrue, ifFalse] = [this.compileValue(args[1]!), this.compileValue(args[2]!)];
      return (batch) => evaluateBranches(batch, predicate(batch), ifTrue, ifFalse);
    }
    const operand = this.compileValue(args[0]!);
    if (name === '??') {
      const fallback = this.compileValue(args[1]!);
      return (batch) => {
        const column = operand(batch);
        return evaluateBranches(batch, kernels.getNullMask(batch, column), fallback, (nonNull) =>
          nonNull === batch ? column : nonNull.gather(column),
        );
      };
    }
    const { apply } = STRING_FUNCTIONS.get(name)!;
    const mapCells = createKeyMapper(getLabel(args[0]!), (key) =>
      key === null ? null : apply(String(key), ''),
    );
    return (batch) => ({ type: 'mixed', values: mapCells(batch, operand(batch)) });
  }

  #compilePredicate(expression: Expression): Predicate {
    if (expression.type === 'in') {
      const [operand] = expression.args;
      const predicate = this.#compileKeyTest(operand, this.#createMembershipTest(operand, expression.values));
      return this.#guardTypes(getTypeRules(expression), predicate);
    }
    if (expression.type !== 'call' || !isCondition(expression))
      return this.#compileKeyTest(expression, toCondition);
    const { name, args } = expression;
    const [left, right] = args as [Expression, Expression];
    if (name === '!' || name === '!=') {
      const negated = this.compileCondition(name === '!' ? left : createCall('==', left, right));
      return (batch) => kernels.invertMask(batch, negated(batch));
    }
    if (name === '&&' || name === '||')
      return compileLogical(this.compileCondition(left), this.compileCondition(right), name === '&&');
    const outcomes = kernels.COMPARISONS.get(name);
    if (outcomes)
      return this.#guardTypes(
        getTypeRules(expression),
        this.#compileComparison(name === '==', outcomes, left, right),
      );
    const { apply } = STRING_FUNCTIONS.get(name)!;
    const testPairs = compilePairTest(
      left,
      right,
      (value, part) => value !== null && part !== null && apply(String(value), String(part)) === true,
    );
    const [evaluateLeft, evaluateRight] = [this.compileValue(left), this.compileValue(right)];
    return (batch) => testPairs(batch, evaluateLeft(batch), evaluateRight(batch));
  }

  /**
   * A literal such as `"6/1/2015"` or `"June 2015"` would be compared with a date as a string, with a wrong result.
   * Throws if `key` is a date.
   */
  #assertNotDate(operand: Expression, literal: Scalar, key: Scalar): void {
    if (typeof key !== 'string' || !tryParseDate(key)) return;
    const [field, { column }] = [getLabel(operand), operand];
    const problem = `"${field}" has dates, such as ${formatValue(key)}, and ${formatValue(literal)} is not clearly one. Write it with the year first, as in "2026-03-01".`;
    throw createRequestError(this.#path, column ? `column ${column}: ${problem}` : problem, {
      field,
      text: literal,
      column,
    });
  }

  #createMembershipTest(operand: Expression, values: readonly Scalar[]): KeyTest {
    const isMember = createMembershipTest(values, this.#zone);
    const ambiguousDate = values.find((value) => typeof value === 'string' && isAmbiguousDate(value));
    if (ambiguousDate === undefined) return isMember;
    return (key) => {
      // A cell in the same format as the literal is matched correctly as a string.
      if (DATE_PREFIX.test(String(key))) this.#assertNotDate(operand, ambiguousDate, key);
      return isMember(key);
    };
  }

  #compileNumbers(expression: Expression): NumberEvaluator {
    if (expression.type === 'field') return (batch) => batch.getNumbers(expression.name);
    const [evaluate, label] = [this.compileValue(expression), getLabel(expression)];
    return (batch) => batch.context.toNumbers(batch, label, evaluate(batch));
  }

  #compileNumericCall({ name, args }: Call): NumberEvaluator {
    const operator = kernels.ARITHMETIC.indexOf(name);
    // Negation is subtraction from 0.
    const allArgs = operator >= 0 && args.length === 1 ? [createLiteral(0), ...args] : args;
    const [first, ...rest] = allArgs.map((arg) => this.#compileNumbers(arg)) as [
      NumberEvaluator,
      ...NumberEvaluator[],
    ];
    if (operator >= 0)
      return (batch) => kernels.applyArithmetic(batch, operator, first(batch), rest[0]!(batch));
    const { apply } = NUMBER_FUNCTIONS.get(name)!;
    if (rest.length === 0) return (batch) => kernels.applyFunction(batch, apply, first(batch));
    return (batch) =>
      rest.reduce((left, next) => kernels.applyFunction(batch, apply, left, next(batch)), first(batch));
  }

  #compileComparison(
    isEquality: boolean,
    outcomes: kernels.Outcomes,
    left: Expression,
    right: Expression,
  ): Predicate {
    if (left.type === 'literal' && right.type !== 'literal')
      return this.#compileComparison(isEquality, [outcomes[2], outcomes[1], outcomes[0]], right, left);
    const [evaluateLeft, evaluateRight] = [this.compileValue(left), this.compileValue(right)];
    const literal = right.type === 'literal' ? right.value : undefined;
    if (isEquality && literal === null) return (batch) => kernels.getNullMask(batch, evaluateLeft(batch));
    const zone = this.#zone;
    const equalsLiteral = literal === undefined ? undefined : this.#createMembershipTest(left, [literal]);
    const rejectsDates = literal !== undefined && isNonDateWithDigits(literal);
    const compareWithPeriod = createPeriodComparator(literal ?? null, zone);
    const testPairs = compilePairTest(left, right, (leftKey, rightKey) => {
      if (!isEquality) {
        if (rejectsDates) this.#assertNotDate(left, literal, leftKey);
        const sign = compareWithPeriod?.(leftKey) ?? compareValues(leftKey, rightKey, zone);
        return typeof sign === 'number' ? kernels.getOutcome(sign, 0, ...outcomes) === 1 : sign;
      }
      if (equalsLiteral) return equalsLiteral(leftKey);
      if (leftKey === null || rightKey === null) return false;
      if (leftKey === rightKey) return true;
      const needsCoercion =
        typeof leftKey !== typeof rightKey || (typeof leftKey === 'string' && tryParseDate(leftKey));
      return Boolean(needsCoercion) && createMembershipTest([rightKey], zone, false)(leftKey);
    });
    return (batch) => {
      const [leftColumn, rightColumn] = [evaluateLeft(batch), evaluateRight(batch)];
      return leftColumn.type === 'float64' && rightColumn.type === 'float64'
        ? kernels.compareNumbers(batch, outcomes, leftColumn.values, rightColumn.values)
        : testPairs(batch, leftColumn, rightColumn);
    };
  }

  #compileKeyTest(operand: Expression, test: KeyTest): Predicate {
    const [evaluate, testCells] = [this.compileValue(operand), createKeyMapper(getLabel(operand), test)];
    return (batch) => kernels.toMask(batch, testCells(batch, evaluate(batch)));
  }
}
