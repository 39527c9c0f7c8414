import * as fc from 'fast-check';
import jsep from 'jsep';
import { predict, TideError } from 'rx-tide';
import { expect, it } from 'vitest';
import { getRejection } from '../support/reads.ts';
import { getResultRows } from '../support/requests.ts';

const row = {
  a: 6,
  b: 4,
  zero: 0,
  none: null,
  text: ' Héllo ',
  numeric: '12.5',
  zip: '00501',
  on: true,
  word: 'abc',
  day: '2024-03-01',
  big: '9007199254740993',
  'Body Mass (g)': 9,
  deep: { list: [7] },
};
const evaluateFormula = async (expression, input: object = row) =>
  (await getResultRows([input], { attributes: { result: { op: 'formula', expression } } }))[0].result;

it.each([
  ['a + b * 2 - 1', 13],
  ['(a + b) / 4', 2.5],
  ['a - b - 1', 1],
  ['-a % b', -2],
  ['a / zero', null],
  ['numeric * 2', 25],
  ['none + 1', null],
  ['missing * 2', null],
  ['a > b && b >= 4', true],
  ['5 < a', true],
  ['a < b || !on', false],
  ['a === 6', true],
  ['a != b', true],
  ['none == null', true],
  ['a != null', true],
  ['deep == null', false],
  ['none == 0', false],
  ['none != 0', true],
  ['none < 1', false],
  ['none >= none', false],
  ['none == missing', false],
  ['word in ["x", "abc"]', true],
  ['a in [-1, 6]', true],
  ['none in [1]', false],
  ['none in [null]', true],
  ['a in []', false],
  ['numeric == 12.5', true],
  ['numeric > 9', true],
  ['zip == "501"', false],
  ['big == 9007199254740993', true],
  ['big == 9007199254740992', false],
  ['word == 5', false],
  ['day == "1 Mar 2024"', true],
  ['day < "2024-03-01T00:00:01"', true],
  ['word < "abd"', true],
  ['"e\u0301" == "é"', true],
  ['none ?? word', 'abc'],
  ['zero ?? 1', 0],
  ['a > b ? "big" : "small"', 'big'],
  ['none ? 1 : on ? 2 : 3', 2],
  ['a < 0 && word > 1', false],
  ['on || word > 1', true],
  ['on ? 1 : word * 2', 1],
  ['abs(-a)', 6],
  ['round(2.5)', 3],
  ['round(-2.5)', -3],
  ['round(1.005, 2)', 1.01],
  ['round(1250, -2)', 1300],
  ['floor(-1.5)', -2],
  ['ceil(1.2)', 2],
  ['min(a, b, 5)', 4],
  ['max(a, none)', null],
  ['sqrt(b)', 2],
  ['sqrt(-1)', null],
  ['log(1)', 0],
  ['pow(2, b)', 16],
  ['pow(none, 0)', null],
  ['len("a😀")', 2],
  ['upper(trim(text))', 'HÉLLO'],
  ['lower(none)', null],
  ['contains(text, "éll")', true],
  ['startsWith(word, word)', true],
  ['endsWith(none, "")', false],
  ['`Body Mass (g)` + 1', 10],
  ['`deep.list.0`', 7],
  ['constructor', null],
  ['deep.__proto__', null],
  ['word.length', null],
])('evaluates %s to %j', async (expression, expected) =>
  expect(await evaluateFormula(expression)).toBe(expected),
);

it.each(['word * 2', 'word > 1', 'len(deep)'])('fails %s as an invalid value', async (expression) => {
  expect((await getRejection(evaluateFormula(expression))).code).toBe('INVALID_VALUE');
});

it.each([
  ['a b', 3, /backticks/],
  ['a == “New York”', 6, /straight "quotes"/],
  ['a in [‘x’]', 7, /straight "quotes"/],
  ['a = 1', 3, /write ==/],
  ['a and b', 3, /&&/],
  ['a in [1 2]', 9, /Unexpected/],
  ['a in [b]', 7, /literals/],
  ['a in 1', 6, /takes a list/],
  ['(a', 3, /Unexpected end/],
  ['a >', 4, /Expected expression/],
  ['"abc', 5, /Unclosed quote/],
  ['`abc', 1, /Unclosed/],
  ['a, b', 2, /Unexpected/],
  ['1 + lenn(a)', 5, /Did you mean "len"/],
  ['pow(1)', 1, /cannot take 1/],
  ['a.trim()', 1, /no methods/],
  ['a[0]', 1, /field name/],
  ['a ^ 2', 5, /Unknown operator/],
  ['1e999', 1, /finite/],
])('rejects %s at column %i', async (where, column, message) => {
  const error = await getRejection(getResultRows([], { where }));
  expect(error).toMatchObject({
    code: 'INVALID_REQUEST',
    message: expect.stringMatching(message),
    details: { path: 'where', column },
  });
});

it.each([
  '('.repeat(5000),
  `${'!'.repeat(5000)}a`,
  `${'a+'.repeat(4000)}a`,
  `${'a?a:'.repeat(2000)}a`,
  'a'.repeat(10_001),
])('rejects an expression that is too deep or long: %#', async (where) => {
  expect((await getRejection(getResultRows([], { where }))).message).toMatch(/raise limits\.expression/);
});

it('restores the global state of jsep', () => {
  predict({ where: 'a in [1' });
  expect(jsep('a in b').type).toBe('Compound');
});

const { tree } = fc.letrec<any>((tie) => ({
  tree: fc.oneof(
    { depthSize: 'small' },
    fc.constantFrom<any>('a', 'b', 0, 2, -1.5),
    fc.tuple(
      fc.constantFrom('+', '-', '*', '/', '%', '??', 'min', '<', '>=', '==', '!=', '&&', '||'),
      tie('tree'),
      tie('tree'),
      tie('tree'),
    ),
  ),
}));

/** A condition is wrapped in a choice of 1 or its third part, so that every node is a number. */
function formatTree(node) {
  if (!Array.isArray(node)) return String(node);
  const [op, left, right, third] = [node[0], ...node.slice(1).map(formatTree)];
  return op === 'min'
    ? `min(${left}, ${right})`
    : '+-*/%??'.includes(op)
      ? `(${left} ${op} ${right})`
      : `((${left} ${op} ${right}) ? 1 : ${third})`;
}
function evaluate(node, input) {
  if (!Array.isArray(node)) return typeof node === 'string' ? input[node] : node;
  const [op, left, right, third] = [node[0], ...node.slice(1).map((part) => evaluate(part, input))];
  const hasNoNull = left !== null && right !== null;
  const equal = hasNoNull && left === right;
  const test = {
    '<': hasNoNull && left < right,
    '>=': hasNoNull && left >= right,
    '==': equal,
    '!=': !equal,
    '&&': Boolean(left && right),
    '||': Boolean(left || right),
  }[op];
  if (test !== undefined) return test ? 1 : third;
  if (op === '??') return left ?? right;
  const result = {
    '+': left + right,
    '-': left - right,
    '*': left * right,
    '/': left / right,
    '%': left % right,
    min: Math.min(left, right),
  }[op];
  return hasNoNull && Number.isFinite(result) ? result + 0 : null;
}

it('agrees with a row-at-a-time evaluator, also in its canonical form', async () => {
  const cell = fc.option(fc.integer({ min: -3, max: 3 }));
  await fc.assert(
    fc.asyncProperty(
      tree,
      fc.array(fc.record({ a: cell, b: cell }), { minLength: 1 }),
      async (node, rows) => {
        const request = { attributes: { result: { op: 'formula', expression: formatTree(node) } } };
        for (const variant of [request, (predict(request) as any).request]) {
          expect((await getResultRows(rows, variant)).map(({ result }) => result)).toEqual(
            rows.map((input) => evaluate(node, input)),
          );
        }
      },
    ),
    { numRuns: 500 },
  );
});

it(
  'returns a result or a TideError for any string, and a canonical form that is a fixed point',
  { tags: 'slow' },
  async () => {
    const tokens = [
      'a',
      'word',
      'none',
      'deep',
      '1',
      '.',
      '"x"',
      "'",
      '`',
      '\\',
      '(',
      ')',
      '[',
      ']',
      ',',
      ' in ',
      '?',
      ':',
      '??',
      '?.',
      '&&',
      '!',
      '-',
      '*',
      '==',
      '<',
      'len',
      'round',
      'null',
      'true',
      'this',
      ' ',
      ';',
      'é',
    ];
    await fc.assert(
      fc.asyncProperty(
        fc.oneof(
          fc.string({ unit: 'binary' }),
          fc.array(fc.constantFrom(...tokens), { maxLength: 7 }).map((parts) => parts.join('')),
        ),
        async (where) => {
          const outcome = await getResultRows([row], { where }).catch((error) => error);
          expect(Array.isArray(outcome) || outcome instanceof TideError ? 'typed' : outcome).toBe('typed');
          const { valid, request } = predict({ where }) as any;
          if (valid) expect((predict(request) as any).request).toEqual(request);
        },
      ),
      { numRuns: 5000 },
    );
  },
);
