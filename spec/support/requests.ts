import * as fc from 'fast-check';
import { fromRows, manifest, processBuffered, processStream } from 'rx-tide';
import { lastValueFrom, toArray } from 'rxjs';
import { expect } from 'vitest';

export const getResultRows = async (input: any[], request, options = {}): Promise<any[]> => [
  ...(await processBuffered(fromRows(input), request, options)).rows,
];

export const collectChunks = (source, request, options = {}): Promise<any[]> =>
  lastValueFrom(source.pipe(processStream(request, { every: 0, ...options }), toArray()));

/** Deep equality in which numbers may differ in their last digits. */
export function expectClose(actual, expected, tolerance = 1e-9) {
  const alignNumbers = (actualValue, expectedValue) => {
    if (typeof actualValue === 'number' && typeof expectedValue === 'number') {
      return Math.abs(actualValue - expectedValue) <= tolerance * Math.max(Math.abs(expectedValue), 1e-3)
        ? expectedValue
        : actualValue;
    }
    if (Array.isArray(actualValue))
      return actualValue.map((item, index) => alignNumbers(item, expectedValue?.[index]));
    if (typeof actualValue !== 'object' || actualValue === null) return actualValue;
    return Object.fromEntries(
      Object.entries(actualValue).map(([key, value]) => [key, alignNumbers(value, expectedValue?.[key])]),
    );
  };
  expect(alignNumbers(actual, expected)).toEqual(expected);
}

const EXAMPLE_PARAMS = {
  field: 'x',
  by: 'y',
  p: 90,
  value: 2,
  width: 2,
  unit: 'month',
  part: 'month',
  expression: 'x * 2',
  window: 2,
  values: [1, 2],
};

/** A valid use of each operator of one kind, made from the manifest, so that a new operator is tested too. */
export function listOperatorSpecs(kind: string): any[] {
  return Object.entries<any>(manifest().componentsSchemas[kind]).map(([op, { parameters }]) => {
    const spec = {
      op,
      ...Object.fromEntries((parameters.required ?? []).map((key) => [key, EXAMPLE_PARAMS[key]])),
    };
    return op === 'date' || op === 'datePart' ? { ...spec, field: 'day' } : spec;
  });
}

export const createAllAggregates = () =>
  Object.fromEntries(listOperatorSpecs('aggregators').map((spec) => [spec.op, spec]));

const cell = (values) => fc.oneof({ arbitrary: values, weight: 6 }, fc.constantFrom(null, undefined, NaN));
export const arbitraryRows = fc.array(
  fc.record(
    {
      key: cell(fc.constantFrom('a', 'b', 'é', 'e\u0301', '__proto__', 7)),
      x: cell(
        fc.oneof(
          fc.integer({ min: -3, max: 5 }),
          fc.integer({ min: -1e5, max: 1e5 }).map((cents) => cents / 100),
        ),
      ),
      y: cell(fc.integer({ min: 1, max: 6 })),
      day: cell(fc.constantFrom('2024-01-31', '2024-02-01T10:00:00Z', '2025-12-29')),
    },
    { noNullPrototype: true },
  ),
  { maxLength: 60, size: 'max' },
);
