import { eachRecord, limitRecords } from 'rx-tide';
import { take } from 'rxjs';
import { it, expect } from 'vitest';
import { runPageMarbles } from '../support/reads.ts';

it('emits individual records, and completes at any stop', () =>
  runPageMarbles(({ pages, expectRecords }) =>
    expectRecords(pages('-x----y-|', { x: ['a', 'b'], y: ['c', 'd'] }).pipe(limitRecords(3))).toBe(
      '-(ab)-(c|)',
    ),
  ));

it('fails an incomplete read', () =>
  runPageMarbles(({ pages, expectObservable }) =>
    expectObservable(pages('-a-b|').pipe(take(1), eachRecord())).toBe(
      '-(a#)',
      undefined,
      expect.objectContaining({ code: 'MISSING_STOP' }),
    ),
  ));
