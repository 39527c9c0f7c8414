/** Rounds half away from zero, on the decimal digits: 1.005 is just under that as a double, yet rounds to 1.01. */
function round(value: number, digits = 0): number {
  const scale = 10 ** Math.abs(Math.trunc(digits));
  const scaled = digits < 0 ? Math.abs(value) / scale : Math.abs(value) * scale;
  if (scaled >= 2 ** 52) return value;
  const rounded = Math.round(scale === 1 || scaled > 1e12 ? scaled : scaled * (1 + 2 * Number.EPSILON));
  return Math.sign(value) * (digits < 0 ? rounded * scale : rounded / scale);
}

interface Builtin<Apply> {
  readonly minArgs: number;
  readonly maxArgs: number;
  readonly apply: Apply;
}

const defineBuiltin = <Apply>(minArgs: number, maxArgs: number, apply: Apply): Builtin<Apply> => ({
  minArgs,
  maxArgs,
  apply,
});

/** More than two arguments are folded from the left. The result is null if any argument is. */
export const NUMBER_FUNCTIONS = new Map<string, Builtin<(...args: number[]) => number>>([
  ['abs', defineBuiltin(1, 1, Math.abs)],
  ['round', defineBuiltin(1, 2, round)],
  ['floor', defineBuiltin(1, 1, Math.floor)],
  ['ceil', defineBuiltin(1, 1, Math.ceil)],
  ['min', defineBuiltin(2, Infinity, Math.min)],
  ['max', defineBuiltin(2, Infinity, Math.max)],
  ['sqrt', defineBuiltin(1, 1, Math.sqrt)],
  ['log', defineBuiltin(1, 1, Math.log)],
  ['pow', defineBuiltin(2, 2, Math.pow)],
]);

/** For a null argument, a unary function returns null and a binary one returns false. */
export const STRING_FUNCTIONS = new Map<
  string,
  Builtin<(value: string, part: string) => string | number | boolean>
>([
  [
    'len',
    defineBuiltin(1, 1, (value: string) => value.replace(/[\ud800-\udbff][\udc00-\udfff]/g, ' ').length),
  ],
  ['lower', defineBuiltin(1, 1, (value: string) => value.toLowerCase())],
  ['upper', defineBuiltin(1, 1, (value: string) => value.toUpperCase())],
  ['trim', defineBuiltin(1, 1, (value: string) => value.trim())],
  ['contains', defineBuiltin(2, 2, (value: string, part: string) => value.includes(part))],
  ['startsWith', defineBuiltin(2, 2, (value: string, part: string) => value.startsWith(part))],
  ['endsWith', defineBuiltin(2, 2, (value: string, part: string) => value.endsWith(part))],
]);
