/** The powers of ten that a double represents exactly. */
const POWERS_OF_TEN = /* @__PURE__ */ Float64Array.from({ length: 23 }, (_, exponent) =>
  Number(`1e${exponent}`),
);
/** A decimal of up to 6 digits survives a round trip through a 32-bit float, and 9 digits identify every float. */
const MIN_DIGITS = 6;
const MAX_DIGITS = 9;

/**
 * Returns the shortest decimal that rounds to the 32-bit float `value`, so that a stored 0.1 equals the literal 0.1.
 * It preserves order, so it also applies to the bounds in statistics.
 */
export function widenFloat32(value: number): number {
  if (Number.isInteger(value) || !Number.isFinite(value)) return value;
  // The number of decimal places that gives MIN_DIGITS. This search is several times faster than Math.log10.
  let scale = 1;
  while (scale < POWERS_OF_TEN.length && Math.abs(value) * POWERS_OF_TEN[scale]! < 10 ** (MIN_DIGITS - 1))
    scale++;
  for (let digits = MIN_DIGITS; digits <= MAX_DIGITS; digits++, scale++) {
    const power = POWERS_OF_TEN[scale];
    const decimal =
      power === undefined ? Number(value.toPrecision(digits)) : Math.floor(value * power + 0.5) / power;
    if (Math.fround(decimal) === value) return decimal;
  }
  return value;
}
