import { readFileSync } from 'node:fs';
import * as fc from 'fast-check';
import { json, ndjson } from 'rx-tide';
import { readRows } from 'rx-tide/node';
import { describe, expect, it } from 'vitest';
import { splitJsonArray } from '../../../src/sources/json/elements.ts';
import { getDatasetPath } from '../../support/directories.ts';
import {
  getReadError,
  getIdentity,
  createChunkedStream,
  lines,
  readAll,
  collectRows,
} from '../../support/reading.ts';

const chunkSizes = fc.array(fc.integer({ min: 1, max: 200 }), { minLength: 1, maxLength: 4 });
const records = fc.array(fc.record({ value: fc.jsonValue({ stringUnit: 'grapheme' }) }), { maxLength: 20 });
const LONG =
  '{"id":9007199254740993,"ids":[-12345678901234567891,1e21],"t":"9007199254740993","f":0.12345678901234567}';
const EXACT = {
  id: '9007199254740993',
  ids: ['-12345678901234567891', 1e21],
  t: '9007199254740993',
  f: Number('0.12345678901234567'),
};

describe('ndjson', () => {
  it('agrees with JSON.parse, for any line terminator and chunking', async () => {
    await fc.assert(
      fc.asyncProperty(
        records,
        fc.constantFrom('\n', '\r\n', '\r', '\n \n'),
        chunkSizes,
        async (values, end, sizes) => {
          const written = values.map((value) => JSON.stringify(value));
          const rows = await collectRows(ndjson(createChunkedStream(`\ufeff${written.join(end)}`, sizes)));
          expect(rows).toEqual(written.map((line) => JSON.parse(line)));
        },
      ),
    );
  });

  it('rounds no id', async () => expect(await collectRows(ndjson(LONG))).toEqual([EXACT]));

  it('rounds no id that follows a text full of escapes', { tags: 'slow' }, async () => {
    const [row] = await collectRows(
      ndjson(`{"text":"${'\\" 9007199254740993\\\\'.repeat(99)}${'\\n'.repeat(5e6)}","id":9007199254740993}`),
    );
    expect([row.text.slice(0, 19), row.id]).toEqual(['" 9007199254740993\\', '9007199254740993']);
  });

  it.each(['{"a":', '{"a":1},{"a":2}', '{"a":[{}\n{}]}\n{},{}', '{"a":"x}\n{"}'])(
    'names the line of %j, after the rows before it',
    async (bad) => {
      const { rows, error } = await readAll(
        ndjson(`\n${lines(9000, (index) => `{"a":${index}}`)}${bad}\n{}\n`),
      );
      expect(rows).toHaveLength(9000);
      expect(error).toMatchObject({ code: 'MALFORMED_JSON', details: { line: 9002 } });
    },
  );

  it.each(['[\n{"a":1}\n]', '[{"a":1},{"a":2}]\n'])('points %j to json', async (text) => {
    expect((await getReadError(ndjson(text))).message).toContain('json()');
  });

  it('reports the line and the bytes of each record', async () => {
    const seen = await readAll(ndjson('{"a":0}\n{ "a": 1.0 }\r\n\n"é"'), { raw: true, after: 0 });
    expect(seen).toMatchObject({
      preamble: '',
      raw: ['{ "a": 1.0 }\r\n', '"é"'],
      lines: [2, 4],
      offsets: [1, 2],
    });
  });
});

describe('json', () => {
  it('agrees with JSON.parse, for any indentation and chunking', async () => {
    const nested = fc.array(
      fc.constantFrom({ value: [{ value: 1 }, { value: 2 }] }, { value: '},{"value' }, 1, []),
    );
    await fc.assert(
      fc.asyncProperty(fc.oneof(records, nested), fc.nat(2), chunkSizes, async (values, indent, sizes) => {
        const text = JSON.stringify(values, null, indent);
        const { rows, raw, error } = await readAll(json(createChunkedStream(text, sizes)), { raw: true });
        expect(error).toBeUndefined();
        expect(rows).toEqual(JSON.parse(text));
        expect(raw.map((element) => JSON.parse(element))).toEqual(rows);
      }),
      { numRuns: 300 },
    );
  });

  it.each(['movies.json', 'flights-10k.json', 'penguins.json', 'countries.json'])(
    'reads the real %s',
    async (name) => {
      const expected = JSON.parse(readFileSync(getDatasetPath(name), 'utf8'));
      expect(JSON.stringify(await collectRows(readRows(getDatasetPath(name))))).toBe(
        JSON.stringify(expected),
      );
    },
  );

  it('rounds no id', async () => expect(await collectRows(json(`[${LONG}]`))).toEqual([EXACT]));

  it.each([
    ['', 1, /no JSON/],
    ['{"rows":[]}', 1, /must be an array/],
    ['[1,\n2', 2, /never closed/],
    ['[1,\n]', 2, /comma/],
    ['[1,\n\n{a:1}]', 3, /not valid JSON/],
    ['[1}', 1, /no matching/],
    ['[1]\r\n[2]', 2, /ndjson/],
  ])('rejects %j', async (text, line, message) => {
    const error = await getReadError(json(text));
    expect(error).toMatchObject({ code: 'MALFORMED_JSON', details: { line } });
    expect(error.message).toMatch(message);
  });

  it('reports the line and the bytes of each element', async () => {
    const seen = await readAll(json(`[\n${lines(9000, (index) => ` { "a": ${index}.0 } ,`)}0\n]`), {
      raw: true,
    });
    expect([seen.preamble, seen.lines[8999], seen.raw[8999]]).toEqual(['[', 9001, '{ "a": 8999.0 }']);
  });
});

describe('splitJsonArray', () => {
  it('returns the source text of each element', async () => {
    await fc.assert(
      fc.property(
        fc.array(fc.jsonValue({ stringUnit: 'grapheme' })),
        fc.constantFrom('', ' \n'),
        (values, space) => {
          const elements = [...values.map((value) => JSON.stringify(value)), '9007199254740993.0'];
          const text = `\ufeff${space}[${space}${elements.join(`${space},${space}`)}${space}]${space}`;
          expect(splitJsonArray(Buffer.from(text))).toEqual(elements);
        },
      ),
    );
    expect(splitJsonArray(Buffer.from('[ ]'))).toEqual([]);
  });
});

describe('an array within an object', () => {
  it('agrees with JSON.parse, whatever surrounds it', async () => {
    const other = fc.oneof(fc.jsonValue(), fc.constant({ docs: [1], 'a"\\': '"docs":[' }));
    await fc.assert(
      fc.asyncProperty(
        other,
        records,
        other,
        fc.nat(2),
        chunkSizes,
        async (before, docs, after, indent, sizes) => {
          const text = JSON.stringify({ before, é: { before, docs, after }, after }, null, indent);
          for (const input of [text, createChunkedStream(text, sizes)])
            expect(await collectRows(json(input, { rowsAt: 'é.docs' }))).toEqual(JSON.parse(text).é.docs);
        },
      ),
    );
  });

  it.each([
    ['earthquakes.json', 'features'],
    ['miserables.json', 'nodes'],
    ['miserables.json', 'links'],
  ])('is named in the error for the real %s, and read at %s', async (name, rowsAt) => {
    const error = await getReadError(readRows(getDatasetPath(name)));
    expect(error).toMatchObject({ code: 'MALFORMED_JSON', details: { option: 'rowsAt' } });
    expect(error.message).toContain(`"${rowsAt}"`);
    expect(error.message).not.toContain('ndjson()');
    const expected = JSON.parse(readFileSync(getDatasetPath(name), 'utf8'))[rowsAt];
    expect(await collectRows(readRows(getDatasetPath(name), { rowsAt }))).toEqual(expected);
  });

  it.each([
    ['{"a":[1]} {"a":[2]}\n', undefined, 1, /ndjson/],
    ['{"data":[1]}', 'dat', 1, /no array at "dat".*"data"/],
    ['{"data":null}', 'data', 1, /No array was found/],
    ['[1]', 'data', 1, /Omit rowsAt/],
    ['{\r\n"data":[1],\r\n"next":"', 'data', 3, /never closed/],
    ['{\r\n"data":[1,\r\nx]}', 'data', 3, /not valid JSON/],
    ['{"data":[1]}\n{"data":[2]}', 'data', 2, /more content after the object/],
  ])('rejects %j at %s', async (text, rowsAt, line, message) => {
    for (const input of [text, createChunkedStream(text, [1])]) {
      const error = await getReadError(json(input, { rowsAt }));
      expect(error).toMatchObject({ code: 'MALFORMED_JSON', details: { line } });
      expect(error.message).toMatch(message);
    }
  });

  it('is another source at another key', async () => {
    const at = (rowsAt) => getIdentity(json('{"a":[1],"b":[2]}', { rowsAt }));
    expect(await at('a')).not.toBe(await at('b'));
  });
});

describe('an array of arrays', () => {
  const text = '[["region","amount"],\n["N",10],\n["S"]]';

  it.each([1, 99])('requires the header option, in chunks of %d', async (size) => {
    const read = (options) => json(createChunkedStream(text, [size]), options);
    expect(await readAll(read({}))).toMatchObject({ rows: [], error: { details: { option: 'header' } } });
    expect(await collectRows(read({ header: false }))).toEqual(JSON.parse(text));
    expect(await readAll(read({ header: true }), { raw: true })).toMatchObject({
      offsets: [0, 1],
      lines: [2, 3],
      raw: ['{"region":"N","amount":10}', '{"region":"S","amount":null}'],
    });
  });

  it.each(['[["a","b"],["c","d"]]', '[["a",1],["b",2]]', '[["1","2"],["3","4"]]', '[["a"]]'])(
    'is data in %s',
    async (plain) =>
      expect(await collectRows(json(createChunkedStream(plain, [1])))).toEqual(JSON.parse(plain)),
  );

  it('may have a title above its header, or explicit names', async () => {
    expect(await collectRows(json(createChunkedStream('[["Sales"],["a"],[1]]', [1]), { header: 2 }))).toEqual(
      [{ a: 1 }],
    );
    expect(await collectRows(json('[[1]]', { header: ['a'] }))).toEqual([{ a: 1 }]);
  });

  it('loses no cell of a long row', async () => {
    expect(await readAll(json('[["a"],[1],\n[2,3]]', { header: true }))).toMatchObject({
      rows: [{ a: 1 }],
      error: { code: 'MALFORMED_JSON', details: { line: 2 } },
    });
  });
});
