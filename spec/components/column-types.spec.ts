import { defineSource, processBuffered } from 'rx-tide';
import { afterEach, describe, expect, it, vi } from 'vitest';
import { BOOLEAN_DICTIONARY, getCell } from '../../src/core/columns.ts';
import { createPage } from '../../src/core/page.ts';
import { Transposer } from '../../src/engine/transposer.ts';
import { getResultRows } from '../support/requests.ts';

function createColumnSource(column, rowCount) {
  return defineSource({ name: 'column', read: () => [{ rowCount, getColumn: () => column }] });
}

const createTimestamps = (format, times) => ({
  type: 'timestamp',
  format,
  values: Float64Array.from(times, (time: string) => Date.parse(time)),
});

describe('a typed column gives the results of its cells in records', () => {
  const aggregate = Object.fromEntries(
    ['count', 'nullCount', 'distinctCount', 'approxDistinct', 'mode'].map((op) => [op, { op, field: 'x' }]),
  );
  const dateRequests = [
    { aggregate: { min: { op: 'min', field: 'x' }, max: { op: 'max', field: 'x' } } },
    { groupBy: [{ op: 'date', field: 'x', unit: 'hour' }], aggregate, timeZone: 'Asia/Tokyo' },
    { where: 'x >= "2024-03-02"', aggregate, timeZone: 'America/Denver' },
  ];
  const times = ['2024-03-01T23:30:00Z', 'null', '2024-03-02T01:00:00.250Z'];

  it.each<[string, object, unknown[], object[]]>([
    ['utc', createTimestamps('utc', times), ['2024-03-01T23:30:00.000Z', null, times[2]], dateRequests],
    [
      'local',
      createTimestamps('local', times),
      ['2024-03-01T23:30:00', null, '2024-03-02T01:00:00.250'],
      dateRequests,
    ],
    [
      'date',
      createTimestamps('date', ['2024-03-01', '2024-03-02']),
      ['2024-03-01', '2024-03-02'],
      dateRequests,
    ],
    [
      'boolean',
      { type: 'boolean', codes: Int32Array.of(1, 2, 0, 1), dictionary: BOOLEAN_DICTIONARY },
      [true, null, false, true],
      [{ where: 'x', aggregate }],
    ],
  ])('%s', async (_, column, cells, requests) => {
    for (const request of [
      { return: { columns: ['x'] } },
      { groupBy: ['x'], aggregate },
      ...requests,
    ] as any[]) {
      const { rows } = await processBuffered(createColumnSource(column, cells.length), request);
      expect(rows).toEqual(
        await getResultRows(
          cells.map((x) => ({ x })),
          request,
        ),
      );
    }
  });
});

it.each<[string, unknown[]]>([
  ['float64', [1.5, null, 3]],
  ['boolean', [true, null, false]],
  ['dictionary', ['a', null, 'b']],
  ['mixed', ['a', 1, new Date(0)]],
  ['mixed', [1, Infinity]],
])('transposes records to a %s column: %j', (type, values) => {
  const cells = Array.from({ length: 200 }, (_, row) => values[row % values.length]);
  const page = createPage(
    -1,
    cells.map((x) => ({ x })),
  );
  const column = new Transposer(['x']).createBatch(page).getColumn('x');
  expect(column.type).toBe(type);
  expect(cells.map((_, row) => getCell(column, row))).toEqual(cells);
});

describe('time zones', () => {
  afterEach(() => vi.unstubAllGlobals());
  const groupByMinute = (at, timeZone) =>
    getResultRows([{ at }], { groupBy: [{ op: 'date', field: 'at', unit: 'minute' }], timeZone });

  it('applies an offset between -1 and 0 hours: Monrovia was at -00:44:30 until 1972', async () => {
    expect(await groupByMinute('1971-06-01T12:00:00Z', 'Africa/Monrovia')).toEqual([
      { at: '1971-06-01T11:15' },
    ]);
  });

  it('needs Temporal only for a zone other than UTC', async () => {
    vi.stubGlobal('Temporal', undefined);
    expect(await groupByMinute('2024-06-01T12:00:00+02:00', 'UTC')).toEqual([{ at: '2024-06-01T10:00' }]);
    await expect(groupByMinute('2024-06-01', 'Europe/Paris')).rejects.toMatchObject({
      code: 'INVALID_REQUEST',
      message: expect.stringContaining('temporal-polyfill'),
      details: { path: 'timeZone' },
    });
  });
});
