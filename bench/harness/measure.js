import { fork } from 'node:child_process';
import { once } from 'node:events';
import { OURS } from './cases.js';

/** Describes the first path at which two answers differ. Numbers may differ in their last digits, as sums do. */
function findDifference(expected, actual, tolerances = {}, path = 'answer', tolerance = 1e-7) {
  if (typeof expected === 'number' && typeof actual === 'number') {
    if (Math.abs(expected - actual) <= tolerance * Math.max(Math.abs(expected), Math.abs(actual), 1e-3))
      return undefined;
  } else if (typeof expected === 'object' && typeof actual === 'object' && expected && actual) {
    for (const key of new Set([...Object.keys(expected), ...Object.keys(actual)])) {
      const difference = findDifference(
        expected[key],
        actual[key],
        {},
        `${path}.${key}`,
        tolerances[key] ?? tolerance,
      );
      if (difference) return difference;
    }
    return undefined;
  } else if (expected === actual) return undefined;
  return `${path} is ${JSON.stringify(actual)}, expected ${JSON.stringify(expected)}`;
}

async function runContender({ file, id }, name) {
  const child = fork(new URL('contender.js', import.meta.url), [file, id, name]);
  let result;
  child.on('message', (message) => (result = message));
  await once(child, 'close');
  if (result?.answer === undefined) throw new Error(`${name} returned no answer`);
  return result;
}

/** The best metrics of each contender. Contenders are interleaved, so a slow period of the machine affects all of them. */
export async function measure(benchCase) {
  await benchCase.prepare?.();
  const names = [OURS, ...Object.keys(benchCase.contenders).filter((name) => name !== OURS)];
  const best = Object.fromEntries(names.map((name) => [name, {}]));
  let expected;
  for (let round = 0; round < (benchCase.rounds ?? 2); round++) {
    for (const name of names) {
      const { metrics, answer } = await runContender(benchCase, name);
      const difference = findDifference((expected ??= answer), answer, benchCase.tolerances);
      if (difference) throw new Error(`${name} disagrees: ${difference}`);
      for (const [metric, cost] of Object.entries(metrics)) {
        best[name][metric] = Math.min(best[name][metric] ?? Infinity, cost);
      }
    }
  }
  return best;
}
