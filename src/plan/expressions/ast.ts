import type { Scalar } from '../../core/schema.ts';

/** An operator is a call by its symbol: `-` with one argument negates, and `?` takes three. */
export type Expression = {
  /** Where it begins in the source text, from 1. */
  readonly column?: number | undefined;
} & (
  | { readonly type: 'literal'; readonly value: Scalar }
  | { readonly type: 'field'; readonly name: string }
  | { readonly type: 'in'; readonly args: readonly [Expression]; readonly values: readonly Scalar[] }
  | { readonly type: 'call'; readonly name: string; readonly args: readonly Expression[] }
);

export const createLiteral = (value: Scalar): Expression => ({ type: 'literal', value });
export const createField = (name: string): Expression => ({ type: 'field', name });
export const createCall = (name: string, ...args: Expression[]): Expression => ({ type: 'call', name, args });
export const createMembership = (operand: Expression, values: readonly Scalar[]): Expression => ({
  type: 'in',
  args: [operand],
  values,
});

/** The binary operators, with their precedence levels. */
export const PRECEDENCE: ReadonlyMap<string, number> = new Map(
  ['|| ??', '&&', '== !=', '< <= > >= in', '+ -', '* / %'].flatMap((symbols, level) =>
    symbols.split(' ').map((symbol) => [symbol, level + 1] as const),
  ),
);
const UNARY = 7;
const ATOM = 8;

export function getFieldNames(expression: Expression): string[] {
  if (expression.type === 'literal') return [];
  return expression.type === 'field' ? [expression.name] : expression.args.flatMap(getFieldNames);
}

/** Uses only the escapes that the parser supports. */
function formatLiteral(value: Scalar): string {
  return typeof value === 'string' ? `"${value.replace(/["\\]/g, '\\$&')}"` : String(value);
}

function formatName(name: string): string {
  const isBare = /^[A-Za-z_]\w*(\.[A-Za-z_]\w*)*$/.test(name) && !/^(true|false|null|this|in)\b/.test(name);
  return isBare ? name : `\`${name.replaceAll('`', '``')}\``;
}

function formatWithPrecedence(expression: Expression): [text: string, level: number] {
  if (expression.type === 'literal') return [formatLiteral(expression.value), ATOM];
  if (expression.type === 'field') return [formatName(expression.name), ATOM];
  const { args } = expression;
  const formatOperand = (index: number, minLevel: number): string => {
    const [text, level] = formatWithPrecedence(args[index]!);
    return level < minLevel ? `(${text})` : text;
  };
  const name = expression.type === 'in' ? 'in' : expression.name;
  const level = PRECEDENCE.get(name);
  if (expression.type === 'in')
    return [`${formatOperand(0, level!)} in [${expression.values.map(formatLiteral).join(', ')}]`, level!];
  if (name === '?') return [`${formatOperand(0, 1)} ? ${formatOperand(1, 1)} : ${formatOperand(2, 0)}`, 0];
  if (name === '!' || (name === '-' && args.length === 1)) return [name + formatOperand(0, UNARY), UNARY];
  if (level === undefined) return [`${name}(${args.map(formatExpression).join(', ')})`, ATOM];
  return [`${formatOperand(0, level)} ${name} ${formatOperand(1, level + 1)}`, level];
}

/** Returns the canonical form of an expression. Request hashes are computed from it, so it never changes. */
export function formatExpression(expression: Expression): string {
  return formatWithPrecedence(expression)[0];
}
