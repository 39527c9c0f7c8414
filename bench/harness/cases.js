import { readdirSync } from 'node:fs';

/**
 * Each file in suites/ exports an array of cases by default. It is imported by every contender's process, so it
 * imports rx-tide and the peers inside the contenders.
 *
 * @typedef {object} Case
 * @property {string} id Such as `05-csv-group`. The table is sorted by it.
 * @property {string} title The work, with its size.
 * @property {'cpu' | 'wall' | 'own'} clock With `own`, `run` gives `{ answer, metrics: { name: cost } }`.
 * @property {Record<string, string>} [units] With `own`: the unit of each metric. Lower is always better.
 * @property {number} [runs] Timed runs in each process, after `warmups` (1) untimed ones. Default: 5.
 * @property {number} [warmups]
 * @property {number} [timeBudget] No further run begins after this many milliseconds. Default: 2,500.
 * @property {Record<string, number>} [tolerances] By key of the answer, for estimates. Default: 1e-7, relative.
 * @property {number} [rounds] Processes for each contender, interleaved. Default: 2.
 * @property {() => unknown} [prepare] Makes input files, once, before any contender starts.
 * @property {Record<string, () => Promise<Contender>>} contenders Ours is named `rx-tide`.
 * @property {Record<string, number | Record<string, number>>} [targets] By peer: how many times lower our cost
 *   is meant to be; with `own`, by metric.
 * @property {boolean} [isSummarized] The docs show the range of its ratios and its misses, instead of each metric.
 * @property {Record<string, number>} [maxima] With `own`: by metric, an absolute limit on our cost.
 *
 * @typedef {object} Contender
 * @property {() => unknown} run The timed work. It gives the answer, which must be equal for all contenders.
 * @property {(result: unknown) => unknown} [answer] Turns what `run` gave into the answer, untimed.
 * @property {() => unknown} [before] Untimed, before each run.
 * @property {() => unknown} [close]
 */

export const OURS = 'rx-tide';

export async function loadCases(suiteFile) {
  const directory = new URL('../suites/', import.meta.url);
  const cases = [];
  for (const file of suiteFile
    ? [suiteFile]
    : readdirSync(directory).filter((name) => name.endsWith('.js'))) {
    const suite = await import(new URL(file, directory).href);
    cases.push(...suite.default.map((benchCase) => ({ ...benchCase, file })));
  }
  return cases.sort((left, right) => left.id.localeCompare(right.id));
}
