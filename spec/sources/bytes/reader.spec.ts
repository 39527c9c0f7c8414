import { once } from 'node:events';
import { createServer } from 'node:http';
import { gzipSync } from 'node:zlib';
import { collectRecords, countRecords, csv, json, ndjson } from 'rx-tide';
import { BehaviorSubject, lastValueFrom } from 'rxjs';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { describeSource } from '../../../src/core/source.ts';
import {
  getReadError,
  getIdentity,
  createChunkedStream,
  lines,
  readAll,
  collectRows,
} from '../../support/reading.ts';

const COUNT = 20_000;
const objects = Array.from({ length: COUNT }, (_, n) => JSON.stringify({ n }));

async function serve(handler) {
  const server = createServer(handler).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => {
    server.closeAllConnections();
    server.close();
  });
  return new URL(`http://127.0.0.1:${(server.address() as any).port}/data?token=secret`);
}

describe.each([
  ['csv', csv, `n\n${lines(COUNT, String)}`],
  ['ndjson', ndjson, objects.join('\n')],
  ['json', json, `[${objects.join()}]`],
])('%s', (_, reader: any, text) => {
  it('reads every kind of input', async () => {
    const bytes = new TextEncoder().encode(text);
    const url = await serve((_request, response) =>
      response.setHeader('content-encoding', 'gzip').end(gzipSync(text)),
    );
    for (const input of [
      text,
      bytes,
      bytes.buffer,
      new Blob([text]),
      url,
      new Response(text),
      createChunkedStream(text, [9999]),
    ]) {
      expect(JSON.stringify(await collectRows(reader(input)))).toBe(`[${objects.join()}]`);
    }
  });

  it('reads a Blob without a byte stream', async () => {
    const blob = Object.assign(new Blob([text]), { stream: () => new ReadableStream() });
    expect(JSON.stringify(await collectRows(reader(blob)))).toBe(`[${objects.join()}]`);
  });

  it('reads a Blob of many chunks, whose parts end anywhere', async () => {
    const padded = '\n'.repeat(2 ** 20 - 1000) + text;
    const blob = new Blob([padded.slice(0, 5), '', padded.slice(5, 300_001), padded.slice(300_001)]);
    expect(JSON.stringify(await collectRows(reader(blob)))).toBe(`[${objects.join()}]`);
  });

  it('starts with behind set, reports increasing progress, and ends with an empty Done page', async () => {
    const { pages } = await readAll(reader(text));
    expect(pages[0]).toEqual({ $page: true, values: [], offsets: [], lastOffset: -1, behind: true });
    expect(pages.at(-1)).toMatchObject({
      values: [],
      lastOffset: COUNT - 1,
      progress: 1,
      stop: 'Done',
      done: true,
    });
    expect(pages.slice(0, -1).every((page) => page.behind && !page.stop)).toBe(true);
    const progress = pages.slice(1).map((page) => page.progress);
    expect(progress[0]).toBeLessThan(0.5);
    expect(progress).toEqual(progress.toSorted((left, right) => left - right));
    expect(structuredClone(pages[1])).toEqual(pages[1]);
  });

  it.each([0, 4095, 4096, 12_345, COUNT - 1, COUNT + 5])('starts after %d', async (after) => {
    const { rows, offsets, pages } = await readAll(reader(text, { after }));
    const expected = Array.from({ length: COUNT - 1 - after }, (_none, at) => after + 1 + at);
    expect(rows.map((row) => row.n).join()).toBe(expected.join());
    expect(offsets.join()).toBe(expected.join());
    expect(Math.min(...pages.map((page) => page.lastOffset))).toBe(after);
  });

  it('emits nothing while paused', async () => {
    const paused = new BehaviorSubject(true);
    const pages = [];
    describeSource(reader(text))
      .open({ paused })
      .subscribe((page) => pages.push(page) === 2 && paused.next(true));
    expect(pages).toHaveLength(1);
    paused.next(false);
    await vi.waitFor(() => expect(paused.value).toBe(true), 20_000);
    expect(pages).toHaveLength(2);
    paused.next(false);
    await vi.waitFor(() => expect(pages.at(-1).stop).toBe('Done'), 20_000);
  });

  it('stops with Idle on an inactive stream, and cancels it', async () => {
    const cancel = vi.fn();
    const start = (controller) => controller.enqueue(Buffer.from(text.slice(0, 50_000)));
    const result: any = await lastValueFrom(
      reader(new ReadableStream({ start, cancel })).pipe(countRecords({ idle: 5 })),
    );
    expect(result.stop).toBe('Idle');
    expect(result.value).toBeGreaterThan(4000);
    expect(cancel).toHaveBeenCalledOnce();
  });

  it('reads a stream or a response only once', async () => {
    for (const source of [reader(new Response(text)), reader(createChunkedStream(text, [1e6]))]) {
      expect(describeSource(source)).toMatchObject({ replayable: false, identity: undefined });
      await collectRows(source);
      expect(await getReadError(source)).toMatchObject({ code: 'NOT_REPEATABLE' });
    }
  });

  it('has an identity that covers content and options', async () => {
    const identity = await getIdentity(reader(text));
    expect(await getIdentity(reader(new Blob([text]), { after: -1 }))).toBe(identity);
    expect(await getIdentity(reader(`${text} `))).not.toBe(identity);
    expect(await getIdentity(reader(text, { after: 1 }))).not.toBe(identity);
    expect((await readAll(reader(text), { identity })).rows).toHaveLength(COUNT);
    expect(await readAll(reader(`${text} `), { identity })).toMatchObject({
      rows: [],
      error: { code: 'SOURCE_CHANGED' },
    });
  });
});

describe('input', () => {
  it.each([
    'sales.csv',
    './data',
    'C:\\my data\\a, b.csv',
    'https://example.com/a?b=1,2',
    'data/sales',
    'a.xlsx',
    5,
    null,
  ])('rejects %j', (input: any) =>
    expect(() => csv(input)).toThrow(typeof input === 'string' ? /URL.*readRows/ : /input must be/),
  );

  it('takes one line of content', async () => {
    expect(await collectRows(json('["a/b.csv"]'))).toEqual(['a/b.csv']);
    expect(await collectRows(csv('km/h,name'))).toEqual([]);
  });

  it('rejects unknown options and wrong values', () => {
    for (const options of [
      { sep: ';' },
      { delimiter: '::' },
      { encoding: 'klingon' },
      { types: { a: 'int' } },
    ]) {
      expect(() => csv('a\n', options as any)).toThrow(expect.objectContaining({ code: 'INVALID_OPTION' }));
    }
  });

  it('times out on an endless stream of blank lines', async () => {
    const pull = (controller) => controller.enqueue(Buffer.from('\n\n'));
    const result = await lastValueFrom(
      ndjson(new ReadableStream({ pull })).pipe(countRecords({ timeout: 20 })),
    );
    expect(result).toMatchObject({ value: 0, stop: 'Timeout' });
  });

  it('splits a long string between code points', async () => {
    const rows = await collectRows(csv(`a\n${lines(300_000, () => '😀')}`));
    expect([rows.length, new Set(rows.map((row) => row.a))]).toEqual([300_000, new Set(['😀'])]);
  });

  it('names the encoding when bytes are not UTF-8', async () => {
    const western = Buffer.from('name\nok\ncaf\xe9 \x80\n', 'latin1');
    const wide = Buffer.from('\ufeffname\ncafé\n', 'utf16le');
    expect(await getReadError(csv(western))).toMatchObject({ code: 'BAD_ENCODING', details: { line: 3 } });
    expect((await getReadError(csv(wide.subarray(2)))).message).toContain('set encoding');
    expect((await collectRows(csv(western, { encoding: 'windows-1252' })))[1]).toEqual({ name: 'café €' });
    expect(await collectRows(csv(createChunkedStream(wide, [1]), { encoding: 'utf-16le' }))).toEqual([
      { name: 'café' },
    ]);
    expect(await getReadError(csv(wide.subarray(0, -1), { encoding: 'utf-16le' }))).toMatchObject({
      code: 'BAD_ENCODING',
    });
  });
});

describe('decoding', () => {
  it.each([
    [csv, 'name\ncafé 😀\n'],
    [ndjson, '{"name":"café 😀"}\n'],
    [json, '[{"name":"café 😀"}]'],
  ])('follows a UTF-16 byte order mark, whatever encoding is set: %#', async (reader: any, text) => {
    const littleEndian = Buffer.from(`\ufeff${text}`, 'utf16le');
    for (const bytes of [littleEndian, Buffer.from(littleEndian).swap16()])
      for (const encoding of [undefined, 'utf-16le', 'windows-1252'])
        for (const input of [bytes, createChunkedStream(bytes, [1])])
          expect(await collectRows(reader(input, { encoding }))).toEqual([{ name: 'café 😀' }]);
  });

  // The bytes are those that Python's cp949, big5hkscs and shift_jis codecs produce.
  it.each([
    ['euc-kr', '8c63', '똠'],
    ['windows-949', '8c63', '똠'],
    ['big5', '96f5', '埗'],
    ['shift_jis', '93fa967b', '日本'],
  ])('follows the Encoding Standard for %s', async (encoding, hex, name) => {
    const bytes = Buffer.concat([Buffer.from('name\n'), Buffer.from(hex, 'hex')]);
    expect(await collectRows(csv(createChunkedStream(bytes, [1]), { encoding }))).toEqual([{ name }]);
  });

  it.each([
    ['504b030414000000', /a workbook.*readXlsx/],
    ['d0cf11e0a1b11ae1', /Excel 97-2003 workbook/],
    ['5041523115041528', /a Parquet file.*readParquet/],
    ['4152524f57310000', /an Arrow file/],
    ['89504e470d0a1a0a', /an image/],
    ['ffd8ffe000104a46', /an image/],
    ['524946462400000057454250', /an image/],
  ])('names the binary format that starts with %s', async (hex, message) => {
    const bytes = Buffer.concat([Buffer.from(hex, 'hex'), Buffer.from('\na\nb\n')]);
    for (const reader of [csv, ndjson, json])
      for (const input of [bytes, createChunkedStream(bytes, [1])])
        expect(await getReadError(reader(input, { encoding: 'latin1' }))).toMatchObject({
          code: 'BAD_ENCODING',
          message: expect.stringMatching(message),
        });
  });

  it.each(['PAR1', 'PK', 'RIFF', 'GIF'])('reads a header that starts with %s', async (name) =>
    expect(await collectRows(csv(createChunkedStream(`${name}\n1\n`, [1])))).toEqual([{ [name]: 1 }]),
  );
});

describe('a download', () => {
  it('fails with its status, and keeps the query out of the message', async () => {
    const error = await getReadError(
      csv(await serve((_, response) => response.writeHead(404).end('a\n1\n'))),
    );
    expect(error).toMatchObject({ code: 'READ_FAILED', details: { status: 404 } });
    expect(error.message).toMatch(/\/data: the server responded with status 404/);
  });

  it('is not Done when it is truncated', async () => {
    const url = await serve((_, response) => response.write('a\n1\n', () => response.destroy()));
    expect(await getReadError(csv(url))).toMatchObject({ code: 'READ_FAILED' });
  });

  it('of unknown length stops with Idle when no bytes arrive', async () => {
    const url = await serve((_, response) => response.write('{"a":1}\n'));
    expect(await lastValueFrom(ndjson(url).pipe(countRecords({ idle: 5 })))).toMatchObject({
      value: 1,
      stop: 'Idle',
    });
  });

  it('is closed by a stop', async () => {
    const closed = vi.fn();
    const url = await serve((_, response) => {
      response.on('close', closed);
      response.write('{"a":1}\n');
    });
    expect((await lastValueFrom(ndjson(url).pipe(collectRecords({ maxRecords: 1 })))).value).toEqual([
      { a: 1 },
    ]);
    await vi.waitFor(() => expect(closed).toHaveBeenCalled(), 20_000);
  });
});

describe('a response of type text/html', () => {
  const createResponse = (body, sizes = [1]) =>
    new Response(createChunkedStream(body, sizes), {
      headers: { 'content-type': 'text/html; charset=utf-8' },
    });

  it('is rejected if it is a web page, which a host serves for a missing file', async () => {
    const page = '\ufeff\n <div id="app"></div>\n<script></script>\n';
    for (const source of [
      csv(createResponse(page), { header: true }),
      ndjson(createResponse(page, [99])),
      json(createResponse(page)),
    ]) {
      expect(await getReadError(source)).toMatchObject({
        code: 'READ_FAILED',
        message: expect.stringContaining('web page'),
      });
    }
  });

  it('is read if it is data under the wrong type', async () => {
    expect(await collectRows(csv(createResponse('a\n<5\n')))).toEqual([{ a: '<5' }]);
  });
});
