import { once } from 'node:events';
import { request } from 'node:http';
import { text } from 'node:stream/consumers';
import * as fc from 'fast-check';
import { memoryStore } from 'rx-tide';
import { streamHandler } from 'rx-tide/server';
import { expect, it } from 'vitest';
import { ROUTES } from '../../../src/http/server/routes.ts';
import { listen } from '../../support/server.ts';

const LINES = 'application/vnd.rx-tide.lines';

/** Mostly valid values, so that requests pass validation and operate on the same streams. */
const mostlyValid = (valid: fc.Arbitrary<any>, invalid: fc.Arbitrary<any>) =>
  fc.oneof({ weight: 9, arbitrary: valid }, { weight: 1, arbitrary: invalid });
const optionalFields = (fields: Record<string, fc.Arbitrary<any>>) => fc.record(fields, { requiredKeys: [] });
const upToTwoFields = (fields: Record<string, fc.Arbitrary<any>>) =>
  fc
    .subarray(Object.entries(fields), { maxLength: 2 })
    .chain((entries) => fc.record(Object.fromEntries(entries)));

const extreme = fc.constantFrom(-1, 0.5, 2 ** 31, Number.MAX_SAFE_INTEGER, 1e300);
const unusualString = fc.oneof(
  fc.string(),
  extreme.map(String),
  fc.constantFrom('__proto__', '%', 'é', '..', '/'),
);
const word = (...valid: string[]) => mostlyValid(fc.constantFrom(...valid), unusualString);
const value = (valid: fc.Arbitrary<any>) =>
  mostlyValid(valid, fc.oneof(extreme, unusualString, fc.jsonValue()));

const name = word('a', 'b', 'c', 'd/e');
const integer = value(fc.oneof(fc.nat(3), fc.nat(3), extreme));
const flag = value(fc.boolean());
const label = value(fc.constantFrom('p', 'q'));
const offset = word('-1', 'now', ...[0, 1, 2, 9].map((n) => `${'0'.repeat(16)}_${'0'.repeat(15)}${n}`));
const type = word('application/json', 'application/json', 'text/plain', 'application/octet-stream');
const digit = word('0', '0', '1', '2', String(Number.MAX_SAFE_INTEGER));
const range = value(
  upToTwoFields({
    after: integer,
    since: integer,
    from: word('now'),
    through: integer,
    id: label,
    pageSize: integer,
  }),
);

const meta = value(optionalFields({ contentType: type }));
const settings = {
  maxRecords: integer,
  maxBytes: integer,
  retention: integer,
  ttl: integer,
  expiresAt: integer,
  meta,
};
const producer = value(fc.record({ id: label, attempt: integer, sequence: integer }));
const fork = value(fc.record({ name, offset: integer }, { requiredKeys: ['name'] }));
const lines = fc.array(mostlyValid(fc.json({ maxDepth: 2 }), fc.string()), { maxLength: 3 });

/** The fields that each command needs, and those that it may have. */
const COMMANDS = {
  describe: [{}, {}],
  create: [{ settings: value(upToTwoFields(settings)) }, { lines, close: flag, fork }],
  append: [{ lines }, { kind: label, expectedOffset: integer, producer, ifMeta: meta, token: label }],
  finish: [{ id: label, attempt: integer }, {}],
  stage: [
    { key: label, lines },
    { part: integer, lease: integer },
  ],
  publish: [{ key: label }, { close: flag }],
  discard: [{ key: label }, {}],
  truncate: [{ before: integer }, {}],
  delete: [{}, {}],
  'force-delete': [{ type: fc.constant('delete'), force: flag }, {}],
  pin: [{ consumer: label }, { offset: integer, lease: integer, keepLower: flag, note: label }],
  import: [
    { importId: label, start: value(fc.record({ id: label, floor: integer })) },
    {
      lines,
      batches: value(fc.array(fc.record({ count: integer, time: integer, kind: label }), { maxLength: 2 })),
    },
  ],
  unpin: [{ consumer: label }, {}],
};

function createCommandBody(route: string) {
  const [required, optional] = COMMANDS[route];
  const more = Object.keys(optional).length < 2 ? optionalFields(optional) : upToTwoFields(optional);
  return fc.tuple(fc.record(required), more).map(([left, right]) => {
    const { lines: bodies, ...fields }: any = { ...left, ...right };
    return [JSON.stringify([{ type: route, bodies: bodies?.length, ...fields }]), ...(bodies ?? [])].join(
      '\n',
    );
  });
}

const processRequest = value(fc.record({ request: fc.dictionary(label, fc.jsonValue({ maxDepth: 1 })) }));
const reads = fc.array(
  value(fc.oneof(fc.record({ stream: name, range }), fc.record({ stream: name, process: processRequest }))),
  { minLength: 1, maxLength: 3 },
);
const protocolHeaders = {
  'stream-ttl': digit,
  'stream-expires-at': word('2999-01-01T00:00:00Z', '0000-01-01T00:00:00+23:59', '2999-01-01T25:61:61Z'),
  'stream-closed': word('true', 'false'),
  'stream-seq': digit,
  'stream-forked-from': name.map((each) => `/v1/stream/${each}`),
  'tide-heartbeat': digit,
  'tide-hops': digit,
  'idempotency-key': digit,
  'if-none-match': unusualString,
  origin: word('http://localhost'),
};
const headerGroups = fc.oneof(
  upToTwoFields(protocolHeaders),
  upToTwoFields(protocolHeaders),
  fc.record({ 'producer-id': word('p'), 'producer-epoch': digit, 'producer-seq': digit }),
  fc.record({
    'stream-forked-from': protocolHeaders['stream-forked-from'],
    'stream-fork-offset': offset,
    'stream-fork-sub-offset': digit,
  }),
);

function createRequests({ method, path }) {
  const route = path.slice('/v1/'.length);
  const [contentType, body] =
    route === 'follow'
      ? [word('application/json'), reads.map((each) => JSON.stringify(each))]
      : route in COMMANDS
        ? [word(LINES), createCommandBody(route)]
        : [type, fc.oneof(fc.constant(''), fc.json({ maxDepth: 2 }))];
  return fc.record({
    route: fc.constant(`${method} ${path}`),
    method: mostlyValid(
      fc.constant(method),
      fc.constantFrom('HEAD', 'OPTIONS', 'PATCH', 'TRACE', 'PUT', 'GET'),
    ),
    path: mostlyValid(
      name.map((each) => path.replace('*', () => each)),
      unusualString.map((each) => `/v1/${each}`),
    ).map((each) => each.replace(/[^!-~]/g, encodeURIComponent)),
    query: fc
      .tuple(
        fc.record({ stream: name, offset, range: range.map((each) => JSON.stringify(each)) }),
        upToTwoFields({
          namespace: word('n'),
          live: word('sse', 'long-poll'),
          cursor: digit,
          limit: digit,
          bytes: digit,
        }),
      )
      .map(([left, right]) => new URLSearchParams({ ...left, ...right }).toString()),
    headers: fc.tuple(contentType, headerGroups).map(([type, more]) => ({ 'content-type': type, ...more })),
    body: mostlyValid(body, fc.oneof(fc.uint8Array(), fc.json())),
  });
}

it(
  'responds to any request with a status below 500, ends each response, and leaks no permit',
  { tags: 'slow' },
  async () => {
    const PERMIT_COUNT = 100;
    const failures: unknown[] = [];
    const handler = streamHandler(memoryStore(), {
      authorize: () => true,
      cors: ['http://localhost'],
      connectionLifetime: 100,
      rateLimits: { openReads: PERMIT_COUNT },
      onError: (error) => failures.push(error),
    });
    const { port } = new URL(await listen(handler));
    async function send({ method, path, query, headers, body }) {
      const sized = { ...headers, 'content-length': Buffer.byteLength(body) };
      const sent = request({ host: '127.0.0.1', port, method, path: `${path}?${query}`, headers: sized });
      const [response] = await once(sent.end(body), 'response');
      return { status: response.statusCode, responseBody: await text(response) };
    }

    const served = new Set<string>();
    const pendingRequests = await fc.sample(fc.oneof(...ROUTES.map(createRequests)), {
      numRuns: Number(process.env.RUNS ?? 4000),
    });
    async function runClient() {
      for (let next; (next = pendingRequests.pop());) {
        const { status, responseBody } = await send(next);
        if (status >= 500) failures.push({ ...next, status, responseBody });
        if (status < 300 && !responseBody.includes('"error"')) served.add(next.route);
      }
    }
    await Promise.all(Array.from({ length: 16 }, runClient));
    expect(failures).toEqual([]);
    expect(served).toEqual(new Set(ROUTES.map(({ method, path }) => `${method} ${path}`)));

    const { responseBody } = await send({
      method: 'POST',
      path: '/v1/follow',
      query: '',
      headers: { 'content-type': 'application/json' },
      body: JSON.stringify(Array(PERMIT_COUNT).fill({ stream: 'unused', range: {} })),
    });
    expect(responseBody).not.toContain('RATE_LIMITED');
  },
);
