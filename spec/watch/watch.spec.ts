import { execFile, execFileSync } from 'node:child_process';
import * as fs from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { promisify } from 'node:util';
import { watchDir, watchFile } from 'rx-tide/node';
import { firstValueFrom } from 'rxjs';
import { beforeAll, describe, expect, it, onTestFinished, vi } from 'vitest';
import { createTempDirectory } from '../support/directories.ts';
import { program } from '../support/programs.js';
import {
  BUILT_NODE_ENTRY,
  recordEvents,
  runScript,
  computeSha256,
  waitUntil,
  startWatch,
} from './support.ts';

function createDirectoryWith(files) {
  const directory = createTempDirectory();
  const getPath = (name) => join(directory, name);
  const write = (name, content) => {
    fs.mkdirSync(join(getPath(name), '..'), { recursive: true });
    fs.writeFileSync(getPath(name), content);
  };
  for (const [name, content] of Object.entries(files)) write(name, content);
  const link = (target, name) => {
    fs.symlinkSync(target, getPath('new-link'));
    fs.renameSync(getPath('new-link'), getPath(name));
  };
  return { directory, getPath, write, link };
}

const summarizeEvents = (events) => events.map(({ kind, path }) => `${kind} ${path}`).sort();

describe.each([
  ['notifications', { coalesce: 20 }],
  ['polling', { coalesce: 20, poll: 15 }],
])('with %s', (_mode, options) => {
  it('emits existing files as Created, then each change', async () => {
    const { directory, getPath, write } = createDirectoryWith({
      'a.csv': 'abc',
      'b.csv': '',
      'sub/c.csv': 'c',
    });
    const { initialEvents, takeNewEvents } = await startWatch(directory, options);
    expect(initialEvents).toEqual([
      {
        path: 'a.csv',
        kind: 'Created',
        hash: 'ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad',
        timestamp: expect.closeTo(Date.now(), -5),
      },
      expect.objectContaining({ path: 'b.csv', kind: 'Created', hash: computeSha256('') }),
    ]);
    write('a.csv', 'abd');
    write('sub/c.csv', 'not watched');
    fs.renameSync(getPath('b.csv'), getPath('d.csv'));
    const events = await takeNewEvents();
    expect(summarizeEvents(events)).toEqual(['Created d.csv', 'Modified a.csv', 'Removed b.csv']);
    expect(events.find(({ kind }) => kind === 'Removed').hash).toBe('');
  });

  it('emits nothing for a touch, the same bytes, other suffixes and a short-lived file', async () => {
    const { directory, getPath, write } = createDirectoryWith({ 'a.CSV': 'a', 'b.csv': 'b', 'c.csv': 'c' });
    const { initialEvents, takeNewEvents } = await startWatch(directory, { ...options, suffix: '.csv' });
    expect(initialEvents).toHaveLength(3);
    fs.utimesSync(getPath('a.CSV'), 1, 1);
    write('b.csv', 'b');
    write('c.csv.tmp', 'c');
    fs.renameSync(getPath('c.csv.tmp'), getPath('c.csv'));
    write('notes.txt', 'n');
    write('brief.csv', 'x');
    fs.rmSync(getPath('brief.csv'));
    expect(await takeNewEvents()).toEqual([]);
  });

  it('detects an edit that preserves the size and the mtime, unless only a prefix is hashed', async () => {
    const content = Buffer.alloc(3_000_001, 'row\n');
    const { directory, getPath } = createDirectoryWith({ 'big.csv': content });
    fs.utimesSync(getPath('big.csv'), 1000, 1000);
    const full = await startWatch(directory, options);
    const prefix = await startWatch(directory, { ...options, hashPrefixBytes: 65_536 });
    expect(prefix.initialEvents[0].hash).toBe(computeSha256(content.subarray(0, 65_536)));
    content.write('X', 2_900_000);
    fs.writeFileSync(getPath('big.csv'), content, { flag: 'r+' });
    fs.utimesSync(getPath('big.csv'), 1000, 1000);
    expect(await full.takeNewEvents()).toMatchObject([{ kind: 'Modified', hash: computeSha256(content) }]);
    expect(await prefix.takeNewEvents()).toEqual([]);
  });

  it('reports a file that is written continuously', async () => {
    const { directory, getPath } = createDirectoryWith({ log: '' });
    const { events } = recordEvents(watchFile(getPath('log'), options), directory);
    const writer = setInterval(() => fs.appendFileSync(getPath('log'), 'line\n'), 2);
    onTestFinished(() => clearInterval(writer));
    await waitUntil(() => expect(events.length).toBeGreaterThan(2));
  });

  it('waits for a file and its directories, and continues after they are deleted', async () => {
    const { directory, getPath, write } = createDirectoryWith({});
    const { waitForState } = recordEvents(watchFile(pathToFileURL(getPath('a/b/x')), options), directory);
    for (const content of ['1', '2']) {
      write('a/b/x', content);
      write('a/b/y', content);
      await waitForState({ 'a/b/x': content });
      fs.rmSync(getPath('a'), { recursive: true });
      await waitForState({});
    }
  });

  it('follows a directory that is recreated immediately, and a parent that is swapped', async () => {
    const { directory, getPath, write } = createDirectoryWith({ 'app/data/x': '1', 'next/data/y': '4' });
    const { waitForState } = recordEvents(watchDir(getPath('app/data'), options), directory);
    await waitForState({ 'app/data/x': '1' });
    fs.rmSync(getPath('app/data'), { recursive: true });
    write('app/data/x', '2');
    await waitForState({ 'app/data/x': '2' });
    write('app/data/x', '3');
    await waitForState({ 'app/data/x': '3' });
    fs.renameSync(getPath('app'), getPath('old'));
    fs.renameSync(getPath('next'), getPath('app'));
    await waitForState({ 'app/data/y': '4' });
  });

  it('recursively watches a directory that is moved in', async () => {
    const { directory, getPath, write } = createDirectoryWith({ 'in/x': '1', 'out/a/b/y': '2' });
    const { waitForState } = recordEvents(
      watchDir(getPath('in'), { ...options, recursive: true }),
      getPath('in'),
    );
    await waitForState({ x: '1' });
    fs.renameSync(join(directory, 'out'), getPath('in/new'));
    await waitForState({ x: '1', 'new/a/b/y': '2' });
    write('in/new/a/b/y', '3');
    await waitForState({ x: '1', 'new/a/b/y': '3' });
  });

  it('follows a root that is a link when it is repointed', async () => {
    const { directory, getPath, write, link } = createDirectoryWith({ 'v1/x': '1', 'v2/y': '2' });
    link('v1', 'current');
    const { waitForState } = recordEvents(watchDir(getPath('current'), options), directory);
    await waitForState({ 'current/x': '1' });
    link(getPath('v2'), 'current');
    await waitForState({ 'current/y': '2' });
    write('v2/y', '3');
    await waitForState({ 'current/y': '3' });
  });

  it('follows a linked file through a chain, while its target is changed, deleted and recreated', async () => {
    const { getPath, write, link } = createDirectoryWith({ 'v1/x': '1', 'v2/x': '2', 'in/other': '' });
    link('v1', 'data');
    link('../data/x', 'in/x');
    link('.', 'in/cycle');
    const { waitForState } = recordEvents(
      watchDir(getPath('in'), { ...options, recursive: true }),
      getPath('in'),
    );
    await waitForState({ other: '', x: '1' });
    link('v2', 'data');
    await waitForState({ other: '', x: '2' });
    fs.rmSync(getPath('v2/x'));
    await waitForState({ other: '' });
    write('v2/x', '3');
    await waitForState({ other: '', x: '3' });
  });

  it('reports an unreadable file once, does not remove it, and emits when it is readable again', async () => {
    const { directory, link } = createDirectoryWith({ 'store/a': 'a' });
    link('store/a', 'a.csv');
    const onError = vi.fn();
    const { takeNewEvents } = await startWatch(directory, { ...options, onError });
    link('a.csv', 'a.csv');
    expect(await takeNewEvents()).toEqual([]);
    expect(onError.mock.calls).toMatchObject([
      [{ code: 'WATCH_UNREADABLE', details: { path: join(directory, 'a.csv') } }],
    ]);
    link('store/a', 'a.csv');
    expect(await takeNewEvents()).toMatchObject([{ kind: 'Modified', hash: computeSha256('a') }]);
  });

  it('continues after an unreadable file and directory, and emits them after chmod', async () => {
    const script = `
      import * as fs from 'node:fs';
      import { watchDir } from ${BUILT_NODE_ENTRY};
      if (process.getuid() === 0) process.setuid(65534);
      process.chdir(fs.mkdtempSync(process.argv[1] + '/own-'));
      fs.mkdirSync('sub');
      for (const name of ['a', 'sub/b']) fs.writeFileSync(name, 'old');
      const steps = {
        'Created b': () => (fs.chmodSync('a', 0o200), fs.writeFileSync('a', 'new')),
        'WATCH_UNREADABLE a': () => fs.chmodSync('sub', 0),
        'WATCH_UNREADABLE sub': () => fs.chmodSync('a', 0o600),
        'Modified a': () => fs.chmodSync('sub', 0o700),
        'Modified b': () => process.exit(),
      };
      const step = (kind, path) => {
        const line = kind + ' ' + path.split('/').pop();
        console.log(line);
        steps[line]?.();
      };
      const onError = ({ code, details }) => step(code, details.path);
      watchDir('.', { ...${JSON.stringify(options)}, recursive: true, onError })
        .subscribe(({ kind, path }) => step(kind, path));`;
    const directory = createTempDirectory();
    fs.chmodSync(directory, 0o777);
    expect((await runScript(script, [directory])).trim().split('\n').sort()).toEqual([
      'Created a',
      'Created b',
      'Modified a',
      'Modified b',
      'WATCH_UNREADABLE a',
      'WATCH_UNREADABLE b',
      'WATCH_UNREADABLE sub',
    ]);
  });

  it('ignores a named pipe, and reports a name that is not UTF-8', async () => {
    const { directory, getPath } = createDirectoryWith({});
    execFileSync('mkfifo', [getPath('pipe')]);
    fs.writeFileSync(Buffer.concat([Buffer.from(getPath('caf')), Buffer.from([0xe9])]), '');
    const onError = vi.fn();
    expect((await startWatch(directory, { ...options, onError })).initialEvents).toEqual([]);
    expect(onError.mock.calls).toMatchObject([[{ message: expect.stringContaining('not UTF-8') }]]);
  });

  it('lets the process exit once it is unsubscribed', async () => {
    const { directory, link } = createDirectoryWith({ 'sub/a': 'a', big: Buffer.alloc(5_000_000) });
    link('sub/a', 'b');
    const script = `
      import { watchDir } from ${BUILT_NODE_ENTRY};
      import { take } from 'rxjs';
      for (const count of [1, 3]) {
        watchDir(process.argv[1], ${JSON.stringify({ ...options, recursive: true })})
          .pipe(take(count)).subscribe({ complete: () => console.log(count) });
      }`;
    expect(await runScript(script, [directory])).toBe('1\n3\n');
  });
});

describe('an atomic save', () => {
  it.each(['x.csv.tmp', '.x.csv.partial', 'x.csv~', 'x.tmp'])('through %s is one Renamed', async (name) => {
    const { directory, getPath, write } = createDirectoryWith({ 'x.csv': 'old' });
    const all = await startWatch(directory, { coalesce: 30 });
    const suffixed = await startWatch(directory, { coalesce: 30, suffix: '.csv' });
    const single = recordEvents(watchFile(getPath('x.csv')), directory);
    await single.waitForState({ 'x.csv': 'old' });
    write(name, 'new');
    fs.renameSync(getPath(name), getPath('x.csv'));
    const expected = [{ path: 'x.csv', kind: 'Renamed', from: getPath(name), hash: computeSha256('new') }];
    expect(await all.takeNewEvents()).toMatchObject(expected);
    expect(await suffixed.takeNewEvents()).toMatchObject(expected);
    await single.waitForState({ 'x.csv': 'new' });
    expect(single.events.slice(1)).toMatchObject(expected);
  });

  it('is Renamed when a poll saw the temporary file, which is Removed if it was announced', async () => {
    const { directory, getPath } = createDirectoryWith({ 'x.csv': 'old', 'x.csv.tmp': 'new' });
    const { takeNewEvents } = await startWatch(directory, { poll: 15 });
    fs.renameSync(getPath('x.csv.tmp'), getPath('x.csv'));
    expect(summarizeEvents(await takeNewEvents())).toEqual(['Removed x.csv.tmp', 'Renamed x.csv']);
  });
});

describe.each([
  ['notifications', {}],
  ['polling', { poll: 40 }],
])('a save by a real tool, with %s', (_mode, options) => {
  const git = 'git -c user.name=test -c user.email=test@example.com --git-dir=../git --work-tree=.';
  const vim = (copy) => `vim -u NONE -i NONE -N -es -c 'set backupskip= writebackup backupcopy=${copy}'`;
  let env;
  beforeAll(() => {
    const directories = ['vim', 'rsync', 'git'].map((name) =>
      dirname(program(name, { conda: name, debian: name })),
    );
    env = { ...process.env, PATH: [process.env.PATH, ...directories].join(delimiter) };
  });
  it.each([
    ['vim, which renames', '', `${vim('no')} -c '%s/old/new/' -c wq x.csv`],
    ['vim, which overwrites', '', `${vim('yes')} -c '%s/old/new/' -c wq x.csv`],
    ['sed -i', '', 'sed -i s/old/new/ x.csv'],
    ['rsync', 'echo new > ../x.csv', 'rsync --checksum ../x.csv x.csv'],
    [
      'git checkout',
      `${git} init -q; echo new > x.csv; ${git} add x.csv; ${git} commit -qm new; echo old > x.csv`,
      `${git} checkout -q -- x.csv`,
    ],
  ])('%s causes one event', async (_tool, prepare, save) => {
    const { getPath } = createDirectoryWith({ 'work/x.csv': 'old\n' });
    const shell = (command) => promisify(execFile)('bash', ['-ec', command], { cwd: getPath('work'), env });
    await shell(prepare);
    const { events, waitForState } = recordEvents(
      watchDir(getPath('work'), { ...options, suffix: '.csv' }),
      getPath('work'),
    );
    await waitForState({ 'x.csv': 'old\n' });
    await shell(save);
    await waitForState({ 'x.csv': 'new\n' });
    fs.writeFileSync(getPath('work/later.csv'), '');
    await waitForState({ 'x.csv': 'new\n', 'later.csv': '' });
    expect(events.filter(({ path }) => path === 'x.csv').map(({ hash }) => hash)).toEqual([
      computeSha256('old\n'),
      computeSha256('new\n'),
    ]);
  });
});

describe('watchers', () => {
  it("catch up after the system's queue overflows, also in a watch that received no event", async () => {
    const { directory, getPath, write } = createDirectoryWith({
      'busy/a': '',
      'busy/b': '',
      'idle/x': '1',
      'idle/y': '1',
    });
    const busy = recordEvents(watchDir(getPath('busy')), directory);
    const idle = recordEvents(watchDir(getPath('idle'), { recursive: true }), getPath('idle'));
    await busy.waitForState({ 'busy/a': '', 'busy/b': '' });
    await idle.waitForState({ x: '1', y: '1' });
    // Nothing reads the queue while this runs, and alternating events for two files cannot be merged.
    const limit = '/proc/sys/fs/inotify/max_queued_events';
    const capacity = fs.existsSync(limit) ? Number(fs.readFileSync(limit, 'utf8')) : 16_384;
    for (let count = 0; count < capacity + 100; count++)
      fs.utimesSync(getPath(`busy/${'ab'[count % 2]}`), 1, 1);
    write('idle/x', '2');
    write('idle/sub/z', '3');
    fs.rmSync(getPath('idle/y'));
    await idle.waitForState({ x: '2', 'sub/z': '3' });
  });

  it('detect a write that causes no event, with the fallback poll', async () => {
    vi.useFakeTimers({
      toFake: ['setInterval', 'clearInterval', 'Date', 'performance'],
      shouldAdvanceTime: true,
    });
    onTestFinished(() => void vi.useRealTimers());
    const { getPath, write } = createDirectoryWith({ 'in/x': '1', 'out/other': '' });
    fs.linkSync(getPath('in/x'), getPath('out/x'));
    const { waitForState } = recordEvents(watchDir(getPath('in')), getPath('in'));
    await waitForState({ x: '1' });
    write('out/x', '2');
    vi.advanceTimersByTime(30_000);
    await waitForState({ x: '2' });
  });

  it('reject a path of the wrong kind', async () => {
    const { directory, getPath } = createDirectoryWith({ x: '' });
    await expect(firstValueFrom(watchFile(directory))).rejects.toThrow(
      /is a directory. Watch it with watchDir/,
    );
    await expect(firstValueFrom(watchDir(getPath('x')))).rejects.toMatchObject({ code: 'WATCH_FAILED' });
  });

  it.each([{ debounce: 1 }, { coalesce: -1 }, { poll: 0 }, { suffix: '*.csv' }, { hashPrefixBytes: 0 }])(
    'reject %o',
    (options) => {
      expect(() => watchDir('.', options)).toThrow(expect.objectContaining({ code: 'INVALID_OPTION' }));
    },
  );
});
