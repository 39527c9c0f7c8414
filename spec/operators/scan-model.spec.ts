import * as fc from 'fast-check';
import { collectRecords, filterRecords, fromRows, mapRecords, takeRecords } from 'rx-tide';
import { expect, it } from 'vitest';
import { passThrough, recordEmissions } from '../support/reads.ts';

const optional = (arbitrary) => fc.option(arbitrary, { nil: undefined, freq: 2 });
const bounds = {
  untilMultiple: optional(fc.integer({ min: 5, max: 30 })),
  maxRecords: optional(fc.integer({ min: 1, max: 9 })),
  maxBytes: optional(fc.integer({ min: 1, max: 25 })),
};
const steps = fc.array(
  fc.oneof(
    fc.record({ times: fc.integer({ min: 1, max: 40 }) }),
    fc.record({ dropMultiple: optional(fc.integer({ min: 2, max: 4 })), ...bounds }),
  ),
  { maxLength: 4 },
) as fc.Arbitrary<any[]>;
const rows = fc.array(fc.nat(999), { maxLength: 40, size: 'max' });
const pageSize = fc.integer({ min: 1, max: 45 });

/** The rules for one record at a time, with no pages. `calls` lists each function run, by step and value. */
function model(input: number[], chain: any[], after: number) {
  const used = chain.map(() => ({ count: 0, bytes: 0 }));
  const [value, calls] = [[] as number[], [] as string[]];
  const end = (stop, lastOffset) => ({
    result: { value, count: value.length, lastOffset, stop, done: lastOffset === input.length - 1 },
    calls,
  });
  for (let offset = after + 1; offset < input.length; offset++) {
    let [current, kept, matched, full] = [input[offset], true, false, false];
    for (const [index, step] of chain.entries()) {
      if (step.times || step.dropMultiple) calls.push(`${index}:${current}`);
      if (step.times) current *= step.times;
      kept = !step.dropMultiple || current % step.dropMultiple !== 0;
      if (kept) used[index].bytes += String(current).length;
      if (kept && used[index].count > 0 && used[index].bytes > step.maxBytes)
        return end('MaxBytes', offset - 1);
      matched ||= current % step.untilMultiple === 0;
      if (!kept) break;
      full = ++used[index].count >= step.maxRecords || full;
    }
    if (kept) value.push(current);
    if (matched) return end('Match', offset);
    if (full && offset < input.length - 1) return end('MaxRecords', offset);
  }
  return end('Done', Math.max(input.length - 1, after));
}

function read(input: number[], chain: any[], options, breaks: boolean[] = []) {
  const calls: string[] = [];
  const source = chain.reduce(
    (before, { times, dropMultiple, untilMultiple, maxRecords, maxBytes }, index) => {
      const limits = {
        maxRecords,
        maxBytes,
        until: untilMultiple && ((value) => value % untilMultiple === 0),
      };
      const withCallLog = (work) => (value) => (calls.push(`${index}:${value}`), work(value));
      const step = times
        ? mapRecords(withCallLog((value) => value * times))
        : dropMultiple
          ? filterRecords(
              withCallLog((value) => value % dropMultiple !== 0),
              limits,
            )
          : takeRecords(limits);
      return breaks[index] ? before.pipe(step, passThrough()) : before.pipe(step);
    },
    fromRows(input, options),
  );
  return { result: recordEmissions<any>(source.pipe(collectRecords())).values[0], calls };
}

it('stops where a per-record model does, for any page size, and runs no function past the stop', async () => {
  await fc.assert(
    fc.property(rows, steps, pageSize, (input, chain, size) => {
      expect(read(input, chain, { pageSize: size })).toEqual(model(input, chain, -1));
    }),
    { numRuns: 2000 },
  );
});

it('returns the same result with other operators between the steps', async () => {
  await fc.assert(
    fc.property(
      rows,
      steps,
      pageSize,
      fc.array(fc.boolean(), { minLength: 4 }),
      (input, chain, size, breaks) => {
        expect(read(input, chain, { pageSize: size }, breaks).result).toEqual(model(input, chain, -1).result);
      },
    ),
    { numRuns: 2000 },
  );
});

it('loses and repeats nothing when each read resumes from the previous lastOffset', async () => {
  await fc.assert(
    fc.property(rows, steps, pageSize, (input, chain, size) => {
      const joined: number[] = [];
      for (let [after, done, reads] = [-1, false, 0]; !done; reads++) {
        expect(reads).toBeLessThanOrEqual(input.length);
        const { result } = read(input, chain, { pageSize: size, after });
        joined.push(...result.value);
        ({ lastOffset: after, done } = result);
      }
      const unbounded = chain.map(({ times, dropMultiple }) => ({ times, dropMultiple }));
      expect(joined).toEqual(model(input, unbounded, -1).result.value);
    }),
    { numRuns: 1000 },
  );
});
