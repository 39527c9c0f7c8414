import { writeFileSync } from 'node:fs';
import { get, request } from 'node:http';
import { once } from 'node:events';
import { join } from 'node:path';
import { remoteStore } from 'rx-tide';
import { describe, expect, it, vi } from 'vitest';
import { runCli } from '../support/cli.ts';
import { createTempDirectory } from '../support/directories.ts';
import { freePort } from '../support/programs.js';
import { startServer } from '../support/server.ts';

const SECRET = 'a-secret-of-enough-length';

function writeTokensFile(content: string) {
  const file = join(createTempDirectory(), 'tokens.json');
  writeFileSync(file, content);
  return file;
}

async function getStatus(url: string, headers = {}) {
  const [response] = await once(get(url, { headers }), 'response');
  return response.resume().statusCode;
}

function getStartupError(args: string[]) {
  const { status, stdout, stderr } = runCli(['serve', '--port', '0', ...args], {
    cwd: createTempDirectory(),
    timeout: 30_000,
  });
  expect([status, stdout]).toEqual([1, '']);
  expect(stderr).not.toContain('secret');
  return stderr;
}

describe('rx-tide serve', () => {
  it('listens on loopback, and without tokens rejects a foreign Host or Origin', async () => {
    const { url } = await startServer(['--dir', createTempDirectory(), '--cors', 'http://LOCALHOST:5173/']);
    expect(url).toMatch(/^http:\/\/127\.0\.0\.1:\d+$/);
    const status = (headers) => getStatus(`${url}/v1/list`, headers);
    expect(await status({})).toBe(200);
    expect(await status({ host: 'localhost:4437' })).toBe(200);
    expect(await status({ origin: 'http://localhost:5173' })).toBe(200);
    for (const host of ['rebound.test', '127.0.0.1.rebound.test:80'])
      expect(await status({ host })).toBe(403);
    for (const origin of ['http://localhost:3000', 'null']) expect(await status({ origin })).toBe(403);
  });

  it('grants each token its class in its namespace, and nothing else', async () => {
    const grants = [
      ['read', 'a'],
      ['write', 'a'],
      ['admin', 'a'],
      ['admin', ''],
      ['read', '*'],
    ];
    const createToken = (kind, namespace) => `${SECRET}-${kind}-${namespace.replace('*', 'all')}`;
    const tokens = grants.map(([kind, namespace]) => ({
      token: createToken(kind, namespace),
      class: kind,
      namespace,
    }));
    const file = writeTokensFile(`\ufeff${JSON.stringify(tokens, null, 2).replaceAll('\n', '\r\n')}`);
    const { url } = await startServer(['--dir', createTempDirectory(), '--tokens', file]);
    async function getOutcomes(token, path) {
      const root = remoteStore(url, { headers: token ? { authorization: `bearer ${token}` } : {} });
      const store = path.reduce((outer, name) => outer.namespace(name), root);
      const calls = [store.list(), store.stream('s').append([1]), store.stream('s').unpin('c')];
      return (
        await Promise.all(
          calls.map((call) =>
            call.then(
              () => 'ok',
              ({ code }) => code,
            ),
          ),
        )
      ).join(' ');
    }
    const [unauthenticated, forbidden] = ['UNAUTHENTICATED', 'FORBIDDEN'].map(
      (code) => `${code} ${code} ${code}`,
    );
    expect(await getOutcomes(undefined, ['a'])).toBe(unauthenticated);
    expect(await getOutcomes(SECRET, ['a'])).toBe(unauthenticated);
    expect(await getOutcomes(createToken('read', 'a'), ['a'])).toBe('ok FORBIDDEN FORBIDDEN');
    expect(await getOutcomes(createToken('write', 'a'), ['a', 'inner'])).toBe('ok ok FORBIDDEN');
    expect(await getOutcomes(createToken('admin', 'a'), ['a'])).toBe('ok ok ok');
    expect(await getOutcomes(createToken('admin', 'a'), ['ab'])).toBe(forbidden);
    expect(await getOutcomes(createToken('admin', 'a'), [])).toBe(forbidden);
    expect(await getOutcomes(createToken('admin', ''), [])).toBe('ok ok ok');
    expect(await getOutcomes(createToken('admin', ''), ['a'])).toBe(forbidden);
    expect(await getOutcomes(createToken('read', '*'), ['b'])).toBe('ok FORBIDDEN FORBIDDEN');
    expect(await getStatus(`${url}/health`)).toBe(200);
  });

  it('is healthy regardless of the state of a stream named health', async () => {
    const { url } = await startServer(['--dir', createTempDirectory()]);
    await fetch(`${url}/v1/stream/health`, { method: 'PUT' });
    await fetch(`${url}/v1/stream/fork`, {
      method: 'PUT',
      headers: { 'stream-forked-from': '/v1/stream/health' },
    });
    await fetch(`${url}/v1/stream/health`, { method: 'DELETE' });
    expect(await getStatus(`${url}/v1/stream/health`)).toBe(410);
    expect(await getStatus(`${url}/health`)).toBe(200);
  });

  it('drains on SIGTERM: live reads end, and a write in flight is committed', async () => {
    const server = await startServer(['--dir', createTempDirectory()]);
    const streamUrl = `${server.url}/v1/stream/s`;
    await fetch(streamUrl, { method: 'PUT', body: 'a' });
    const live = await fetch(`${streamUrl}?offset=-1&live=sse`);
    const write = request(streamUrl, {
      method: 'POST',
      headers: { 'content-type': 'text/plain', expect: '100-continue' },
    });
    await once(write, 'continue');
    const exit = server.stop('SIGTERM');
    expect(await live.text()).toContain('data:a');
    const [response] = await once(write.end('b'), 'response');
    expect(response.resume().statusCode).toBe(204);
    expect(await exit).toBe(0);
    await server.start();
    await vi.waitFor(async () => expect(await (await fetch(streamUrl)).text()).toBe('ab'));
  });

  it.each([
    [['--host', '0.0.0.0'], '--host 0.0.0.0 is reachable from other machines, so it requires --tokens'],
    [['--port', '70000'], 'Expected 0 to 65535'],
    [['--cors', '*'], 'Expected one origin'],
    [['--dir', 'd', '--redis', 'redis://127.0.0.1:1'], 'cannot be used with'],
    [['--redis', 'secret'], 'takes a redis:// or rediss:// URL'],
    [['--postgres', 'secret'], 'takes a postgres:// or postgresql:// URL'],
    [['--durability', 'volatile'], 'requires --redis'],
    [['--tokens', 'missing.json'], 'missing.json'],
  ])('rejects %j', (args, message) => expect(getStartupError(args)).toContain(message));

  it.each([
    [`${SECRET} admin`, 'tokens.json: it is not JSON'],
    [`[\n{"token":"${SECRET}",}]`, 'tokens.json line 2: it is not JSON'],
    ['[]', 'it lists no token'],
    [`{"${SECRET}":"admin"}`, 'it must contain an array'],
    ['[{"token":"secret","class":"read","namespace":""}]', 'entry 1: "token" must be 16 or more'],
    [`[{"token":"${SECRET}","class":"root","namespace":""}]`, 'entry 1: "class" must be'],
    [`[{"token":"${SECRET}","class":"read"}]`, 'entry 1: it must have "token", "class" and "namespace"'],
  ])('rejects the tokens %s, without showing one', (content, message) => {
    expect(getStartupError(['--tokens', writeTokensFile(content)])).toContain(message);
  });

  it('fails when its port, its directory or its Redis cannot be used', async () => {
    const { port } = new URL((await startServer(['--dir', createTempDirectory()])).url);
    expect(getStartupError(['--port', port])).toContain(`Cannot listen on 127.0.0.1 port ${port}`);
    expect(getStartupError(['--dir', writeTokensFile('')])).toContain('tokens.json');
    expect(getStartupError(['--redis', `redis://:secret@127.0.0.1:${await freePort()}`])).toContain(
      'ECONNREFUSED',
    );
    const postgresError = getStartupError([
      '--postgres',
      `postgres://user:secret@127.0.0.1:${await freePort()}`,
    ]);
    expect(postgresError).toContain('ECONNREFUSED');
    expect(postgresError).not.toContain('secret');
  });
});
