import { createElement } from 'react';
import { renderToString } from 'react-dom/server';
import { of } from 'rxjs';
import { useLive } from 'rx-tide/react';
import { describe, expect, it, vi } from 'vitest';
import { usePage } from '../../support/page.ts';

// Animation frames are triggered manually. `runs[name]` is the source for that dependency, and `commits` is every committed render.
const open = usePage({
  'page.js': `
    import React, { act, StrictMode, useLayoutEffect } from 'react';
    import { createRoot } from 'react-dom/client';
    import { of, Subject } from 'rxjs';
    import { useLive } from 'rx-tide/react';

    const scheduledFrames = new Map();
    let lastId = 0;
    window.IS_REACT_ACT_ENVIRONMENT = true;
    window.requestAnimationFrame = (callback) => (scheduledFrames.set(++lastId, callback), lastId);
    window.cancelAnimationFrame = (id) => scheduledFrames.delete(id);
    const runs = { a: new Subject(), b: new Subject(), rows: of({ kind: 'append', sequence: 0, rows: [1] }, { kind: 'append', sequence: 1, rows: [2] }) };
    const commits = [];
    function View({ name }) {
      const live = useLive(() => runs[name] ?? JSON.parse('not a source'), [name]);
      useLayoutEffect(() => void (commits.at(-1) === live || commits.push(live)));
      return null;
    }
    const root = createRoot(document.querySelector('main'));
    window.kit = {
      runs, commits, scheduledFrames,
      show: (name) => act(() => root.render(name && <StrictMode><View name={name} /></StrictMode>)),
      frame: () => act(() => { const due = [...scheduledFrames.values()]; scheduledFrames.clear(); due.forEach((callback) => callback()); }),
    };`,
});

/** Runs a script in the page with the fixture, and returns its result, or else the commits. */
async function play(script: (kit: any) => unknown) {
  return (await open()).evaluate(`(${String(script)})(kit) ?? kit.commits`);
}
const live = (value, status, stale = false, error?) => ({ value, status, stale, error });

describe('useLive, under StrictMode', () => {
  it('renders once a frame, and never loses the last value', async () => {
    const commits = await play(({ show, frame, runs }) => {
      show('a');
      for (const value of [1, 2, 3]) runs.a.next(value);
      frame();
      frame();
      runs.a.next(4);
      runs.a.complete();
      frame();
    });
    expect(commits).toEqual([live(undefined, 'loading'), live(3, 'running'), live(4, 'stopped')]);
  });

  it('is stopped by a value with a stop', async () => {
    const commits = await play(({ show, frame, runs }) => {
      show('a');
      runs.a.next({ stop: 'Idle' });
      frame();
    });
    expect(commits.at(-1)).toEqual(live({ stop: 'Idle' }, 'stopped'));
  });

  it('keeps running when the stop property is not a StopReason', async () => {
    const commits = await play(({ show, frame, runs }) => {
      show('a');
      runs.a.next({ bus: 7, stop: 'Harbour' });
      frame();
    });
    expect(commits.at(-1).status).toBe('running');
  });

  it('cancels the old run, and shows its last value as stale until the new one emits', async () => {
    const { commits, observed } = await play(({ show, frame, runs, commits }) => {
      show('a');
      runs.a.next(1);
      frame();
      runs.a.next(2);
      show('b');
      const observed = [runs.a.observers.length, runs.b.observers.length];
      runs.b.next(7);
      frame();
      return { commits, observed };
    });
    expect(observed).toEqual([0, 1]);
    expect(commits.slice(1)).toEqual([
      live(1, 'running'),
      live(1, 'loading', true),
      live(2, 'loading', true),
      live(7, 'running'),
    ]);
  });

  it('joins append chunks, within a frame and across frames, until another run begins', async () => {
    const commits = await play(({ show, frame, runs }) => {
      const append = (sequence, rows) => runs.a.next({ kind: 'append', sequence, rows });
      show('a');
      append(0, [1]);
      append(1, [[2], 3]);
      frame();
      append(2, [4]);
      frame();
      append(0, [9]);
      frame();
    });
    expect(commits.slice(1).map(({ value }) => value.rows)).toEqual([[1, [2], 3], [1, [2], 3, 4], [9]]);
  });

  it('detects another run whose first chunks were filtered out, and a chunk that comes twice', async () => {
    const commits = await play(({ show, frame, runs }) => {
      show('a');
      runs.a.next({ kind: 'append', sequence: 2, rows: ['old'] });
      runs.a.next({ kind: 'append', sequence: 2, rows: ['new'] });
      const repeated = { kind: 'append', sequence: 3, rows: ['once'] };
      runs.a.next(repeated);
      runs.a.next(repeated);
      frame();
    });
    expect(commits.at(-1).value.rows).toEqual(['new', 'once']);
  });

  it('does not double the rows of a source that it subscribes to twice', async () => {
    const commits = await play(({ show, frame }) => {
      show('rows');
      frame();
    });
    expect(commits.at(-1)).toEqual(live({ kind: 'snapshot', sequence: 1, rows: [1, 2] }, 'stopped'));
  });

  it('shows an error beside the last value, and recovers when deps change', async () => {
    const commits = await play(({ show, frame, runs }) => {
      show('a');
      runs.a.next(1);
      runs.a.error('broken');
      frame();
      show('b');
      runs.b.next(2);
      frame();
    });
    expect(commits.slice(1)).toEqual([
      live(1, 'error', false, 'broken'),
      live(1, 'loading', true),
      live(2, 'running'),
    ]);
  });

  it('takes a throw of its function as an error, and keeps the old value as stale', async () => {
    const commits = await play(({ show, frame, runs }) => {
      show('a');
      runs.a.next(1);
      frame();
      show('throws');
      frame();
    });
    expect(commits.at(-1)).toEqual(live(1, 'error', true, expect.objectContaining({ name: 'SyntaxError' })));
  });

  it('leaves no subscription and no frame behind', async () => {
    const left = await play(({ show, runs, scheduledFrames }) => {
      show('a');
      runs.a.next(1);
      show(null);
      return [runs.a.observers.length, scheduledFrames.size];
    });
    expect(left).toEqual([0, 0]);
  });
});

describe('useLive, on a server', () => {
  it('is loading, and opens nothing', () => {
    const source = vi.fn(() => of(1));
    expect(renderToString(createElement(() => useLive(source, []).status))).toBe('loading');
    expect(source).not.toHaveBeenCalled();
  });
});
