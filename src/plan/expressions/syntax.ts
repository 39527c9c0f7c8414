import * as jsepModule from 'jsep';
import type jsep from 'jsep';

/** A node of jsep's, with the index at which it begins. */
export type SyntaxNode = jsep.Expression & { startIndex?: number };
type ParsedNode = SyntaxNode | false;

/** jsep exports its parser class, but its typings leave it out. */
interface JsepParser {
  readonly expr: string;
  readonly char: string;
  index: number;
  throwError(message: string): never;
  gobbleSpaces(): void;
  gobbleExpression(): ParsedNode;
  gobbleToken(): ParsedNode;
  gobbleTokenProperty(node: SyntaxNode): SyntaxNode;
  gobbleArguments(closingCharCode: number): SyntaxNode[];
  gobbleGroup(): ParsedNode;
}
const { Jsep } = jsepModule as unknown as {
  Jsep: { new (text: string): JsepParser; binary_ops: Record<string, number> };
};

const HINTS: readonly (readonly [RegExp, string])[] = [
  [/^=/, ' To compare, write ==.'],
  [/^(and|or|not)\b/i, ' Write &&, || and ! for and, or and not.'],
  [/^[\p{L}\d]/u, ' Put a name with spaces in `backticks`, and a string in "quotes".'],
];

/** An unquoted date, which would otherwise parse as arithmetic. */
const BARE_DATE = /^(?:(?:19|20)\d\d[-/]\d\d[-/]\d\d|\d\d?\/\d\d?\/(?:19|20)\d\d)(?![\d.])/;

/** jsep with names in backticks, a limit on nesting, and no `a b` or `[1 2]`. It restores the global state that it changes. */
class Parser extends Jsep {
  #depth = 0;
  readonly #maxDepth: number;

  constructor(text: string, maxDepth: number) {
    super(text);
    this.#maxDepth = maxDepth;
  }

  parseAll(): SyntaxNode {
    const node = this.#parseRequired();
    if (this.index < this.expr.length) this.#throwUnexpected();
    return node;
  }

  override gobbleExpression(): ParsedNode {
    return this.#parseNested(() => super.gobbleExpression());
  }

  override gobbleToken(): ParsedNode {
    this.gobbleSpaces();
    const startIndex = this.index;
    if (BARE_DATE.test(this.expr.slice(startIndex, startIndex + 11)))
      this.throwError('Put a date in "quotes", or spaces in a calculation');
    if (/[“”„‘’]/.test(this.char)) this.throwError('Put a string in straight "quotes", not typographic ones');
    const node = this.#parseNested(() => (this.char === '`' ? this.#parseQuotedName() : super.gobbleToken()));
    if (node) node.startIndex ??= startIndex;
    return node;
  }

  override gobbleGroup(): ParsedNode {
    this.index++;
    const node = this.#parseRequired();
    this.#expectCharacter(')');
    return node;
  }

  override gobbleArguments(closingCharCode: number): SyntaxNode[] {
    const close = String.fromCharCode(closingCharCode);
    const args: SyntaxNode[] = [];
    this.gobbleSpaces();
    while (this.char !== close) {
      if (args.length > 0) this.#expectCharacter(',');
      args.push(this.#parseRequired());
    }
    this.index++;
    return args;
  }

  #parseQuotedName(): SyntaxNode {
    const pattern = /`((?:[^`]|``)*)`(?!`)/y;
    pattern.lastIndex = this.index;
    const name = pattern.exec(this.expr)?.[1] ?? this.throwError('Unclosed `');
    this.index = pattern.lastIndex;
    return this.gobbleTokenProperty({ type: 'Identifier', name: name.replaceAll('``', '`') });
  }

  /** Each level of brackets comes through here twice: as a token, and as an expression. */
  #parseNested(gobble: () => ParsedNode): ParsedNode {
    if (++this.#depth > 2 * this.#maxDepth + 2) this.throwError(formatDepthError(this.#maxDepth));
    const node = gobble();
    this.#depth--;
    return node;
  }

  #parseRequired(): SyntaxNode {
    return this.gobbleExpression() || this.#throwUnexpected();
  }

  #expectCharacter(character: string): void {
    if (this.char !== character) this.#throwUnexpected();
    this.index++;
  }

  #throwUnexpected(): never {
    const rest = this.expr.slice(this.index);
    const hint = HINTS.find(([pattern]) => pattern.test(rest))?.[1] ?? '';
    return this.throwError(
      rest ? `Unexpected ${JSON.stringify(rest.slice(0, 12))}.${hint}` : 'Unexpected end of the expression',
    );
  }
}

export const formatDepthError = (limit: number): string =>
  `It nests more than ${limit} deep. Simplify it, or raise limits.expressionDepth`;

/** Throws jsep's errors, which have a `description` and an `index`. */
export function parseSyntax(text: string, maxDepth: number): SyntaxNode {
  // jsep's operators are global, so `in` is one only during this call.
  const operators = Jsep.binary_ops;
  Jsep.binary_ops = { ...operators, in: operators['<']! };
  try {
    return new Parser(text, maxDepth).parseAll();
  } finally {
    Jsep.binary_ops = operators;
  }
}
