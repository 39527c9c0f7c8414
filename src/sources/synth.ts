import * as d3 from 'd3-random';
import { defer, of, type Observable, type SchedulerLike } from 'rxjs';
import { bisect } from '../core/bisect.ts';
import { canonicalHash } from '../core/canonical.ts';
import { parseDate } from '../core/dates.ts';
import { offsetValidator, schedulerValidator, checkOptions } from '../core/options.ts';
import { DONE, createPage, type Page } from '../core/page.ts';
import { fromIterator } from '../core/from-iterator.ts';
import { createSource } from '../core/source.ts';
import { parseSynth, type ParsedSynthField, type SynthSpec } from '../core/synth-spec.ts';

/** The options of `synth`. */
export interface SynthOptions {
  /** The same seed gives the same rows. Without one, each call of `synth` picks its own. */
  readonly seed?: number | undefined;
  /** Start after this offset. */
  readonly after?: number | undefined;
  readonly scheduler?: SchedulerLike | undefined;
}

type SampledValue<Field> = Field extends { distribution: 'bernoulli' }
  ? boolean
  : Field extends { distribution: 'date' }
    ? string
    : Field extends { values: readonly (infer Value)[] }
      ? Value
      : number;
/** A row that `synth` generates from `Spec`. */
export type SynthRow<Spec extends SynthSpec> = {
  readonly [Name in keyof Spec['fields']]:
    SampledValue<Spec['fields'][Name]> | (Spec['fields'][Name] extends { nullRate: number } ? null : never);
};

const PAGE_SIZE = 1000;
const DAY_MS = 86_400_000;
type Random = () => number;

function createCategorySampler(
  values: readonly unknown[],
  weights: readonly number[],
  random: Random,
): () => unknown {
  let total = 0;
  const cumulativeWeights = weights.map((weight) => (total += weight));
  return () => {
    const point = random() * total;
    return values[bisect(0, cumulativeWeights.length - 1, (index) => cumulativeWeights[index]! > point)];
  };
}

function createDateSampler(fromText: string, toText: string, random: Random): () => string {
  const [from, to] = [parseDate(fromText)!, parseDate(toText)!];
  const isDateOnly = from.time % DAY_MS === 0 && to.time % DAY_MS === 0 && !from.zoned;
  const unit = isDateOnly ? DAY_MS : 1000;
  const count = Math.floor((to.time - from.time) / unit) + 1;
  return () =>
    new Date(from.time + Math.floor(random() * count) * unit).toISOString().slice(0, isDateOnly ? 10 : 19) +
    (from.zoned ? 'Z' : '');
}

function createSampler(field: ParsedSynthField, random: Random, firstRow: number): () => unknown {
  switch (field.distribution) {
    case 'uniform':
      return d3.randomUniform.source(random)(field.min, field.max);
    case 'normal':
      return d3.randomNormal.source(random)(field.mean, field.stddev);
    case 'lognormal':
      return d3.randomLogNormal.source(random)(field.mu, field.sigma);
    case 'poisson':
      return d3.randomPoisson.source(random)(field.lambda);
    case 'bernoulli': {
      const sample = d3.randomBernoulli.source(random)(field.p);
      return () => sample() === 1;
    }
    case 'category':
      return createCategorySampler(field.values, field.weights ?? field.values.map(() => 1), random);
    case 'date':
      return createDateSampler(field.from, field.to, random);
    default: {
      let row = firstRow;
      return () => field.start + field.step * row++;
    }
  }
}

/**
 * Each field of each page has its own random generator, so a read can start at any page, and adding a
 * field does not change the others.
 */
function generateRows(
  fields: readonly [string, ParsedSynthField][],
  seed: number,
  firstRow: number,
  count: number,
): Record<string, unknown>[] {
  const nullRow = Object.fromEntries(fields.map(([name]) => [name, null]));
  const rows = Array.from({ length: count }, (): Record<string, unknown> => ({ ...nullRow }));
  for (const [name, field] of fields) {
    const hash = canonicalHash('synth', [seed, name, firstRow]);
    const [random, nullRandom] = [0, 8].map((index) =>
      d3.randomLcg(parseInt(hash.slice(index, index + 8), 16) / 2 ** 32),
    ) as [Random, Random];
    const sample = createSampler(field, random, firstRow);
    const scale = 'decimals' in field && field.decimals !== undefined ? 10 ** field.decimals : 0;
    for (const row of rows) {
      const value = scale > 0 ? Math.round((sample() as number) * scale) / scale + 0 : sample();
      if (field.nullRate === 0 || nullRandom() >= field.nullRate) row[name] = value;
    }
  }
  return rows;
}

/**
 * A lazy source of generated rows, with each field sampled from a distribution.
 *
 * ```ts
 * synth({ rows: 1e6, fields: { ms: { distribution: 'lognormal', mu: 4, sigma: 0.5 } } }, { seed: 1 });
 * ```
 *
 * @param spec The number of `rows`, and the distribution of each of the `fields`.
 * @param options `seed` (default: random), `after` (default -1) and `scheduler` (default `asyncScheduler`).
 * @throws `INVALID_REQUEST` for an invalid `spec`, and `INVALID_OPTION` for an invalid option.
 */
export function synth<const Spec extends SynthSpec>(
  spec: Spec,
  options: SynthOptions = {},
): Observable<Page<SynthRow<Spec>>> {
  checkOptions('synth', options, {
    seed: ['a finite number', Number.isFinite],
    after: offsetValidator,
    scheduler: schedulerValidator,
  });
  const { rows, fields, canonical } = parseSynth(spec);
  const { seed = Math.random(), after: start = -1, scheduler } = options;

  function* generatePages(from: number): Iterator<Page<SynthRow<Spec>>> {
    let after = from;
    while (after < rows - 1) {
      const skippedCount = (after + 1) % PAGE_SIZE;
      const firstRow = after + 1 - skippedCount;
      const endRow = Math.min(firstRow + PAGE_SIZE, rows);
      const values = generateRows(fields, seed, firstRow, endRow - firstRow) as SynthRow<Spec>[];
      yield createPage(after, values.slice(skippedCount), { progress: endRow / rows, behind: true });
      after = endRow - 1;
    }
    yield createPage(after, [], { progress: 1, ...DONE });
  }

  return createSource({
    open: ({ after = start, paused }) => fromIterator(() => generatePages(after), { paused, scheduler }),
    // Rows keep the order of the fields, which the spec's hash does not.
    identity: () =>
      defer(() => of(canonicalHash('synth', [canonical, fields.map(([name]) => name), seed, start]))),
    specHash: canonicalHash('synth', canonical),
    immutable: options.seed !== undefined,
    estimatedTotal: Math.max(rows - start - 1, 0),
    replayable: true,
    seekable: true,
    pausable: true,
  });
}
