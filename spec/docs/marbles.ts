import { compileFunction } from 'node:vm';
import * as tide from 'rx-tide';
import { pageMarbles } from 'rx-tide/testing';
import { TestScheduler } from 'rxjs/testing';
import { expect } from 'vitest';

/** The functions that diagrams name without defining them. */
const NAMES = {
  ...tide,
  add: (sum, digit) => sum + Number(digit),
  attempt: (attempt, body) => [{ attempt, body, producerId: 'model' }],
  isC: (letter) => letter === 'c',
  isUpper: (letter) => letter === letter.toUpperCase(),
  join: (text, { body }) => text + body,
  toUpper: (letter) => letter.toUpperCase(),
};

const evaluate = (code, names) =>
  compileFunction(`return ${code}`, Object.keys(names))(...Object.values(names));

/**
 * Runs a diagram whose lines are `name  marbles  notes`. The last names the call, and the others its sources.
 * A note of one letter says what that marble holds, and the others are keys of the last emission. The marble `r` is a
 * result that the notes describe, and `s` a page with no record.
 */
export function runMarbles(diagram: string) {
  const lines = diagram
    .trimEnd()
    .split('\n')
    .map((line) => line.split(/ {2,}/))
    .map(([name, marbles, notes = '']) => ({ name, marbles, notes: evaluate(`{ ${notes} }`, NAMES) }));
  const { name: call, marbles, notes } = lines.pop();
  const scheduler = new TestScheduler(() => {});
  const actual = [];
  let last;
  scheduler.run((helpers) => {
    const { pages } = pageMarbles(helpers);
    const sources = Object.fromEntries(lines.map((line) => [line.name, pages(line.marbles, line.notes)]));
    const operator = evaluate(call, { ...NAMES, ...sources });
    (sources.source?.pipe(operator) ?? operator).subscribe({
      next(emitted) {
        last = emitted;
        if (emitted.values?.length === 0) return;
        actual.push([scheduler.frame, String(emitted.values ?? emitted.value ?? emitted)]);
      },
      complete: () => actual.push([scheduler.frame, '|']),
    });
  });

  const expected = scheduler
    .run(() => TestScheduler.parseMarbles(marbles, undefined, undefined, false, true))
    .map(({ frame, notification }) => [frame, notification.value ?? '|'])
    .filter(([, marble]) => marble !== 's')
    .map(([frame, marble]) => [frame, String(notes[marble === 'r' ? 'value' : marble] ?? marble)]);
  expect(actual).toEqual(expected);
  for (const key of Object.keys(notes).filter(({ length }) => length > 1))
    expect(last[key]).toEqual(notes[key]);
}
