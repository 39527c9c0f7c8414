/** Returns the `x` from 0 to `max` at which an increasing function reaches `target`, by bisection. */
function findRoot(evaluate: (x: number) => number, target: number, max: number): number {
  let [low, high] = [0, max];
  for (let step = 0; step < 60; step++) {
    const middle = (low + high) / 2;
    if (evaluate(middle) < target) low = middle;
    else high = middle;
  }
  return low;
}

/** P(|T| < t) where t = sqrt(degrees) tan(angle). For integer degrees it is a finite series. */
function getCentralTProbability(angle: number, degrees: number): number {
  const cosine = Math.cos(angle);
  const odd = degrees % 2;
  let sum = 0;
  for (let power = odd, term = odd ? cosine : 1; power <= degrees - 2; power += 2) {
    sum += term;
    term *= (cosine * cosine * (power + 1)) / (power + 2);
  }
  return odd ? (2 / Math.PI) * (angle + Math.sin(angle) * sum) : Math.sin(angle) * sum;
}

/** P(|Z| < z), by a series whose terms are all positive. */
function getCentralNormalProbability(z: number): number {
  let sum = 0;
  for (let odd = 3, term = z; sum + term > sum; odd += 2) {
    sum += term;
    term *= (z * z) / odd;
  }
  return sum * Math.exp((-z * z) / 2) * Math.sqrt(2 / Math.PI);
}

/** Above this, Fisher's expansion around the normal is accurate to twelve digits, and the series is long. */
const MAX_SERIES_DEGREES = 1000;
const criticalValues = new Map<number, number[]>();

/** Returns the t for which P(|T| < t) is `confidence`. */
export function getCriticalT(confidence: number, degrees: number): number {
  if (degrees < 1) return NaN;
  if (criticalValues.size > 100) criticalValues.clear();
  const byDegrees = criticalValues.getOrInsertComputed(confidence, () => []);
  if (degrees <= MAX_SERIES_DEGREES) {
    return (byDegrees[degrees] ??=
      Math.sqrt(degrees) *
      Math.tan(findRoot((angle) => getCentralTProbability(angle, degrees), confidence, Math.PI / 2)));
  }
  const z = (byDegrees[0] ??= findRoot(getCentralNormalProbability, confidence, 9));
  const square = z * z;
  const terms = [
    (square + 1) / 4,
    ((5 * square + 16) * square + 3) / 96,
    (((3 * square + 19) * square + 17) * square - 15) / 384,
    ((((79 * square + 776) * square + 1482) * square - 1920) * square - 945) / 92160,
  ];
  return z * (1 + terms.reduceRight((sum, term) => (sum + term) / degrees, 0));
}
