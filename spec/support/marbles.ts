import { TestScheduler, type RunHelpers } from 'rxjs/testing';
import { expect } from 'vitest';

/** Runs a test in virtual time. */
export function runMarbles(test: (helpers: RunHelpers) => void) {
  new TestScheduler((actual, expected) => expect(actual).toEqual(expected)).run(test);
}
