import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { expect, it } from 'vitest';
import { createTempDirectory } from '../support/directories.ts';
import { lines } from '../support/reading.ts';
import { BUILT_NODE_ENTRY, runScript } from '../watch/support.ts';

const LIMIT_MS = 180_000;

/** Subscribes many times, unsubscribing immediately, after a tick or at the first value, and prints the open resources. */
const SCRIPT = `
  import { readdirSync, readFileSync, readlinkSync } from 'node:fs';
  import { createServer } from 'node:http';
  import { PassThrough } from 'node:stream';
  import { setImmediate as nextTick, setTimeout as sleep } from 'node:timers/promises';
  import { setFlagsFromString } from 'node:v8';
  import { runInNewContext } from 'node:vm';
  import { readRows, watchDir, watchFile } from ${BUILT_NODE_ENTRY};
  import { concatPages, csv, fromRows, json, memoryStore, ndjson, processRemote, processStream, remoteStore, synth } from ${BUILT_NODE_ENTRY.replace('node.js', 'index.js')};
  import { streamHandler } from ${BUILT_NODE_ENTRY.replace('node.js', 'server.js')};
  import { serveEngine, workerEngine } from ${BUILT_NODE_ENTRY.replace('node.js', 'worker.js')};
  const [directory, source, times] = process.argv.slice(1);
  const at = (name) => directory + '/' + name;
  const text = (name) => readFileSync(at(name), 'utf8');
  let open = 0;
  const silent = () => (open++, new ReadableStream({ cancel: () => void open-- }));
  const pipe = () => (open++, new PassThrough().on('close', () => open--));
  const waiting = () => ({
    [Symbol.asyncIterator]: () => (open++, { next: () => new Promise(() => {}), return: async () => void open-- }),
  });
  const count = { aggregate: { n: { op: 'count' } } };
  const { port1, port2 } = new MessageChannel();
  serveEngine({ port: port2 });
  const engine = workerEngine(port1);
  const local = memoryStore();
  await local.stream('s').append([{}]);
  const handler = streamHandler(local, { authorize: () => true });
  const remote = remoteStore('http://localhost', { fetch: (...call) => handler(new Request(...call)) });
  const server = createServer((_, response) => {
    open++;
    response.on('close', () => open--).write('a,b\\n');
  });
  await new Promise((listening) => server.listen(0, '127.0.0.1', listening).unref());
  server.on('connection', (socket) => socket.unref());
  const url = new URL('http://127.0.0.1:' + server.address().port);
  const make = eval('() => ' + source);

  // A warning would indicate a file that only the garbage collector closed.
  const errors = [];
  process.on('warning', ({ message }) => errors.push(message));
  const getResources = () => ({
    resources: process.getActiveResourcesInfo().filter((name) => !/^(PipeWrap|TCPSocketWrap|MessagePort)$/.test(name)),
    files: readdirSync('/proc/self/fd').filter((fd) => {
      try {
        const link = readlinkSync('/proc/self/fd/' + fd);
        return link.startsWith(directory) || readFileSync('/proc/self/fdinfo/' + fd, 'utf8').includes('inotify wd');
      } catch {}
    }),
    open,
  });

  async function visit(mode) {
    let subscription;
    const first = new Promise((next) => {
      const counted = (value) => value.values?.length !== 0 && next();
      subscription = make().subscribe({ next: counted, error: (error) => next(errors.push(error.message)) });
    });
    if (mode === 1) await nextTick();
    if (mode === 2) await (/(silent|pipe|waiting)\\(\\)|url/.test(source) ? sleep(2) : first);
    subscription.unsubscribe();
  }
  const isFree = ({ resources, files, open }) => resources.length + files.length + open === 0;
  setFlagsFromString('--expose-gc');
  const gc = runInNewContext('gc');
  async function heapAfter(visits) {
    for (let done = 0; done < visits; done += 50) {
      await Promise.all(Array.from({ length: 50 }, (_, index) => visit(index % 3)));
    }
    for (let tries = 0; tries < 500 && !isFree(getResources()); tries++) await sleep(10).then(nextTick);
    // An object that a finalizer retains is freed only by a later collection.
    for (let round = 0; round < 3; round++) await sleep(5).then(() => gc());
    return process.memoryUsage().heapUsed;
  }
  // Compiled code and pools stabilize in the first half.
  const before = await heapAfter(times / 2);
  const heapGrowth = (await heapAfter(times / 2)) - before;
  console.log(JSON.stringify({ ...getResources(), errors: [...new Set(errors)], heapGrowth }));
  port1.close();
`;

it.each([
  ['fromRows(waiting())', 10_000],
  ['concatPages(fromRows([]), fromRows(waiting()))', 10_000],
  ["synth({ rows: 10, fields: { x: { distribution: 'uniform' } } })", 10_000],
  ['fromRows(waiting()).pipe(processStream(count))', 10_000],
  ["engine.processStream(new Blob([text('a.csv')]), count)", 10_000],
  ["processRemote(remote.stream('s'), count)", 10_000],
  ["csv(text('a.csv'))", 10_000],
  ["ndjson(new Blob([text('a.ndjson')]))", 10_000],
  ["json(Buffer.from(text('a.json')))", 10_000],
  ['csv(silent())', 10_000],
  ['ndjson(new Response(silent()))', 10_000],
  ["readRows(pipe(), { format: 'json' })", 10_000],
  ['csv(url)', 10_000],
  ["readRows(at('a.csv'))", 10_000],
  ["readRows(at('a.csv.gz'))", 10_000],
  ["watchFile(at('a.csv'))", 10_000],
  ['watchDir(directory, { recursive: true })', 10_000],
  ['watchDir(directory, { poll: 5 })', 10_000],
])(
  '%s leaves no timer, file, watch or memory after %d subscriptions',
  async (source, times) => {
    const directory = createTempDirectory();
    const table = `a,b\n${lines(10, (index) => `x,${index}`)}`;
    const files = { 'a.csv': table, 'a.csv.gz': gzipSync(table), 'a.ndjson': '{}\n', 'a.json': '[{}]' };
    for (const [name, content] of Object.entries(files)) writeFileSync(join(directory, name), content);
    const { heapGrowth, ...resources } = JSON.parse(
      await runScript(SCRIPT, [directory, source, String(times)], LIMIT_MS),
    );
    expect(resources).toEqual({ resources: [], files: [], open: 0, errors: [] });
    // A bare fetch that is aborted as often grows Node's heap as much, until its pool of connections is full.
    if (source !== 'csv(url)') expect(heapGrowth).toBeLessThan(500_000);
  },
  LIMIT_MS,
);
