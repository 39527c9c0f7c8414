import { describe, expect, it } from 'vitest';
import { coalesce } from '../../src/watch/coalesce.ts';
import { isTemporaryPath, getTargetPaths } from '../../src/watch/temporary-names.ts';
import { runMarbles } from '../support/marbles.ts';

const changes = {
  f: { path: '/d/x.csv', kind: 'initial' },
  x: { path: '/d/x.csv', kind: 'replaced' },
  w: { path: '/d/x.csv', kind: 'written' },
  d: { path: '/d/x.csv', kind: 'deleted' },
  y: { path: '/d/y.csv', kind: 'replaced' },
  t: { path: '/d/x.csv.tmp', kind: 'written' },
  g: { path: '/d/x.csv.tmp', kind: 'deleted' },
  r: { path: '/d/x.csv', kind: 'replaced', from: '/d/x.csv.tmp' },
  s: { path: '/d/x.csv', kind: 'written', from: '/d/x.csv.tmp' },
  o: { path: '/other/x.csv.tmp', kind: 'deleted' },
  e: { path: '/d/x.tmp', kind: 'deleted' },
  q: { path: '/d/x.csv', kind: 'replaced', from: '/d/x.tmp' },
};

describe('coalesce', () => {
  it.each([
    ['emits the last change of a burst after the window', 3, '-x-w-w------', '--------w---'],
    ['debounces each path independently', 3, '-xy-w-------', '-----y-w----'],
    ['emits separate bursts separately', 3, '-w----w-----', '----w----w--'],
    ['emits an initial change immediately', 3, 'f-w-----', 'f----w--'],
    ['emits every change with a window of 0', 0, '-t-g-x-w', '-t-g-x-w'],
    ['merges a delete and a create', 3, '-d-x----', '------x-'],
    ['emits a path that keeps changing after the maximum wait', 2, 'w'.repeat(25), '20ms w 5ms w'],
    ['delays a temporary file for as long as it is written', 2, 't'.repeat(25), '26ms t'],
    ['detects an atomic save', 3, '-t-gx----', '------gr-'],
    ['detects a save whose temporary file swaps the extension', 3, '-ex----', '----eq-'],
    ['keeps `from` when the file is then written', 3, '-gxw----', '----g-s-'],
    ['drops `from` when the file is then deleted', 3, '-gxd----', '----g-d-'],
    ['ignores a temporary file that was deleted long before', 3, '-g----x----', '----g----x-'],
    ['ignores a temporary file that is deleted afterwards, as a backup is', 3, '-xg----', '----xg-'],
    ['ignores a temporary file that was recreated', 3, '-gtx----', '-----tx-'],
    ['does not set `from` on a write in place', 3, '-gw----', '----gw-'],
    ['does not set `from` on another name', 3, '-gy----', '----gy-'],
    ['does not set `from` across directories', 3, '-ox----', '----ox-'],
    ['flushes pending changes on completion', 3, '-xy|', '---(xy|)'],
    ['forwards an error immediately', 3, '-x#', '--#'],
    ['completes with an empty source', 3, '|', '|'],
    ['emits nothing if the source emits nothing', 3, '-', '-'],
  ])('%s', (_title, window, source, expected) =>
    runMarbles(({ cold, expectObservable }) => {
      expectObservable(cold(source, changes).pipe(coalesce(window))).toBe(expected, changes);
    }),
  );

  it('repeats the maximum wait while a path is incomplete', () =>
    runMarbles(({ cold, expectObservable }) => {
      let callCount = 0;
      const source = cold('w'.repeat(45), changes);
      expectObservable(source.pipe(coalesce(2, () => ++callCount < 2))).toBe('40ms w 5ms w', changes);
    }));

  it('releases its source and its timer on unsubscribe', () =>
    runMarbles(({ cold, expectObservable, expectSubscriptions }) => {
      const source = cold('-x------', changes);
      expectObservable(source.pipe(coalesce(3)), '^-!').toBe('--');
      expectSubscriptions(source.subscriptions).toBe('^-!');
    }));
});

describe('temporary names', () => {
  it.each([
    'x.csv.tmp',
    'x.csv.TMP',
    'x.csv~',
    '.x.csv.partial',
    '.x.csv.Ab3dE9',
    'x.csv.1234567890',
    'x.csv.tmp.81.ab12',
    'x.csv.part',
    'x.csv.crdownload',
    'x.csv___jb_tmp___',
  ])('%s is a temporary name for x.csv', (name) => {
    expect(isTemporaryPath(`/d/${name}`)).toBe(true);
    expect(getTargetPaths(`/d/${name}`)).toContain('/d/x.csv');
  });

  it.each(['x.csv', 'x.csv.gz', 'x.temperature.csv', 'tmp.csv', '.env', 'x.csv.1'])(
    '%s is not a temporary name',
    (name) => {
      expect(isTemporaryPath(`/tmp.tmp/${name}`)).toBe(false);
    },
  );
});
