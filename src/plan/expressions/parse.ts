import { formatSuggestion, findSuggestion } from '../../core/suggestions.ts';
import { parseNumber } from '../../core/numbers.ts';
import { createRequestError, type Path, type Scalar } from '../../core/schema.ts';
import type { ResolvedLimits } from '../limits.ts';
import {
  createMembership,
  createCall,
  createField,
  createLiteral,
  PRECEDENCE,
  type Expression,
} from './ast.ts';
import { NUMBER_FUNCTIONS, STRING_FUNCTIONS } from './functions.ts';
import { parseSyntax, formatDepthError, type SyntaxNode } from './syntax.ts';

/** The fields of jsep's errors. */
type SyntaxFailure = { description: string; index: number };

function getStartIndex(node: SyntaxNode): number {
  let first = node;
  while (first.startIndex === undefined && (first.left ?? first.test ?? first.object)) {
    first = (first.left ?? first.test ?? first.object) as SyntaxNode;
  }
  return first.startIndex ?? 0;
}

function throwSyntaxError(node: SyntaxNode, description: string): never {
  throw Object.assign(new Error(description), { description, index: getStartIndex(node) });
}

const isOrdering = ({ operator }: SyntaxNode): boolean => /^[<>]=?$/.test(operator as string);

function convertLiteral(node: SyntaxNode): Expression {
  const { value, raw } = node as unknown as { value: Scalar; raw: string };
  if (typeof value !== 'number') return createLiteral(typeof value === 'string' ? value.normalize() : value);
  // An id too long for a number is a string in a file, so it is a string here too.
  if (/^\d+$/.test(raw) && parseNumber(raw) === undefined) return createLiteral(raw);
  return Number.isFinite(value)
    ? createLiteral(value)
    : throwSyntaxError(node, `${raw} is not a finite number`);
}

function getFieldPath(node: SyntaxNode): string {
  const names: string[] = [];
  let part = node;
  for (; part.type === 'MemberExpression' && !part.computed; part = part.object as SyntaxNode) {
    names.push((part.property as SyntaxNode).name as string);
  }
  if (part.type !== 'Identifier')
    throwSyntaxError(node, 'Only a field name can have parts. Write a.b, or `a.0` for an index');
  return [part.name as string, ...names.reverse()].join('.');
}

function checkCall(node: SyntaxNode, count: number): string {
  const { type, name } = node.callee as SyntaxNode & { name: string };
  if (type !== 'Identifier')
    throwSyntaxError(node, 'There are no methods. Write lower(name), not name.lower()');
  const builtin = NUMBER_FUNCTIONS.get(name) ?? STRING_FUNCTIONS.get(name);
  if (!builtin) {
    const suggestion = findSuggestion(name, [...NUMBER_FUNCTIONS.keys(), ...STRING_FUNCTIONS.keys()]);
    throwSyntaxError(node, `Unknown function "${name}".${formatSuggestion(suggestion)}`);
  }
  if (count < builtin.minArgs || count > builtin.maxArgs)
    throwSyntaxError(node, `${name} cannot take ${count} arguments`);
  return name;
}

function convertNode(node: SyntaxNode, remainingDepth: number, maxDepth: number): Expression {
  return Object.assign(createExpression(node, remainingDepth, maxDepth), { column: getStartIndex(node) + 1 });
}

/** Converts the supported nodes, and rejects all others. */
function createExpression(node: SyntaxNode, remainingDepth: number, maxDepth: number): Expression {
  if (remainingDepth < 0) throwSyntaxError(node, formatDepthError(maxDepth));
  const convertChild = (inner: unknown): Expression =>
    convertNode(inner as SyntaxNode, remainingDepth - 1, maxDepth);
  const symbol = (node.operator as string | undefined)?.replace(/^([=!]=)=$/, '$1') ?? '';
  switch (node.type) {
    case 'Literal':
      return convertLiteral(node);
    case 'Identifier':
    case 'MemberExpression':
      return createField(getFieldPath(node));
    case 'ConditionalExpression':
      return createCall('?', ...[node.test, node.consequent, node.alternate].map(convertChild));
    case 'CallExpression': {
      const args = node.arguments as SyntaxNode[];
      return createCall(checkCall(node, args.length), ...args.map(convertChild));
    }
    case 'UnaryExpression': {
      if (symbol !== '-' && symbol !== '!') throwSyntaxError(node, `Unknown operator ${symbol}`);
      const operand = convertChild(node.argument);
      const isNumber = operand.type === 'literal' && typeof operand.value === 'number';
      return symbol === '-' && isNumber
        ? createLiteral(0 - (operand.value as number))
        : createCall(symbol, operand);
    }
    case 'BinaryExpression': {
      const right = node.right as SyntaxNode;
      if (!PRECEDENCE.has(symbol))
        throwSyntaxError(right, `Unknown operator ${symbol}. There are ${[...PRECEDENCE.keys()].join(' ')}`);
      if (isOrdering(node) && isOrdering(node.left as SyntaxNode))
        throwSyntaxError(right, 'Comparisons do not chain. Write 2 < x && x < 3');
      if (symbol !== 'in') return createCall(symbol, convertChild(node.left), convertChild(right));
      if (right.type !== 'ArrayExpression')
        throwSyntaxError(right, '`in` takes a list, such as ["CA", "NY"]');
      const values = (right.elements as SyntaxNode[]).map((element) => {
        const item = convertChild(element);
        return item.type === 'literal'
          ? item.value
          : throwSyntaxError(element, 'A list can contain only literals. Put a string in "quotes"');
      });
      return createMembership(convertChild(node.left), values);
    }
    default:
      return throwSyntaxError(
        node,
        node.type === 'ArrayExpression' ? 'A list can only follow `in`' : 'Put this name in `backticks`',
      );
  }
}

/** Parses the expression at `path` of a request, or throws `INVALID_REQUEST` with the column of the error. */
export function parseExpression(path: Path, text: string, limits: ResolvedLimits): Expression {
  const { expressionLength, expressionDepth } = limits;
  if (text.length > expressionLength) {
    throw createRequestError(
      path,
      `it is longer than ${expressionLength} characters. Put long lists in filters, or raise limits.expressionLength.`,
    );
  }
  try {
    return convertNode(parseSyntax(text, expressionDepth), expressionDepth, expressionDepth);
  } catch (error) {
    // An error without a description is a stack overflow.
    const { description = formatDepthError(expressionDepth), index = 0 } = error as Partial<SyntaxFailure>;
    const column = index + 1;
    const problem = `column ${column}: ${description}${/[.?]$/.test(description) ? '' : '.'}`;
    throw createRequestError(path, problem, { column });
  }
}
