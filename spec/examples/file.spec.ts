import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { describe, expect, it } from 'vitest';
import { createWorkbook, queryDuckDb, toSheetXml } from '../sources/formats/support.ts';
import { getDatasetPath } from '../support/directories.ts';
import { expectPoll, getButton, getFocusedText, getTableRows, getTileText, useDashboard } from './support.ts';

declare const observations: any[];

const { openPage, getDirectory } = useDashboard();

/** Drops a file of `prefix`, followed by `repeatCount` copies of `body`. */
function dropFile(page, name: string, prefix: string, body = '', repeatCount = 0) {
  return page.evaluate(
    ([name, prefix, body, repeatCount]) => {
      const dataTransfer = new DataTransfer();
      dataTransfer.items.add(new File([prefix, body.repeat(repeatCount)], name));
      document.body.dispatchEvent(new DragEvent('drop', { dataTransfer, bubbles: true, cancelable: true }));
    },
    [name, prefix, body, repeatCount],
  );
}

const chooseFile = (page, name: string, content) =>
  page.locator('input[type=file]').setInputFiles({ name, mimeType: '', buffer: Buffer.from(content) });
const dropSales = (page) =>
  dropFile(page, 'sales.csv', 'city,price\n', 'Oslo,1\nOslo,2\nOslo,9\nLima,4\n', 1_000_000);
const getAlertText = (page) => page.getByRole('alert').textContent();
const getFilterInput = (page) => page.getByRole('textbox', { name: 'Filter' });
const getFilterHelp = (page) => page.locator('#filter-help').textContent();
const getSelect = (page, name: string) => page.getByRole('combobox', { name, exact: true });
const getGroupCounts = async (page) => (await getTableRows(page)).map((row) => row.slice(0, 2));
const expectTotal = (page, text: string) => expectPoll(() => getTileText(page, 'Total')).toBe(text);

describe('the file view', () => {
  it('shows rows before the file ends, and a median that changes from pending to final', async () => {
    const page = await openPage('file', () => {
      Object.assign(window, { observations: [] });
      new MutationObserver(() =>
        observations.push({
          rows: document.querySelectorAll('.scroller tbody tr').length,
          progress: document.querySelector('progress')?.value,
          tiles: [...document.querySelectorAll('.tile')].map((tile) => tile.textContent).join(),
        }),
      ).observe(document, { subtree: true, childList: true, characterData: true });
    });
    await dropSales(page);
    await expectPoll(() => getTileText(page, 'Median')).toBe('Median price3.00final');
    expect((await getTableRows(page)).map((row) => row.slice(0, 4))).toEqual([
      ['Oslo', '3,000,000', '12,000,000', '2.00'],
      ['Lima', '1,000,000', '4,000,000', '4.00'],
    ]);
    expect(await page.evaluate(() => observations.find(({ rows }) => rows > 0))).toEqual({
      rows: 2,
      progress: expect.toSatisfy((fraction) => fraction < 1),
      tiles: expect.stringMatching(
        /^Rows[\d,]+running,.*,Median pricepending,p95 price[\d.]+runningapproximate$/,
      ),
    });
  });

  it('labels a time axis in the unit of its groups', async () => {
    const page = await openPage('file', () => {
      Object.assign(window, { observations: [] });
      CanvasRenderingContext2D.prototype.fillText = (text) => void observations.push(text);
    });
    const getDateLabels = async () =>
      [...new Set(await page.evaluate(() => observations))].filter((text) => /20\d\d/.test(text));
    await dropFile(page, 'sales.csv', 'date,price\n2025-12-05,1\n2026-01-20,2\n2026-02-11,3\n');
    await expectPoll(getDateLabels).toEqual(['Dec 2025', 'Jan 2026', 'Feb 2026']);
    await getSelect(page, 'First group').selectOption({ label: 'date, by year' });
    await expectPoll(async () => (await getDateLabels()).slice(3)).toEqual(['2025', '2026']);
  });

  it('cancels its scan when the filter changes', async () => {
    // The page's acknowledgements are withheld from the first scan, so it cannot end however fast it is.
    const page = await openPage('file', () => {
      Object.assign(window, { observations: [] });
      const post = Reflect.get(Worker.prototype, 'postMessage');
      let heldJobId;
      Worker.prototype.postMessage = function (message) {
        const { type, id, job } = message.$tide;
        if (type === 'hello')
          this.addEventListener(
            'message',
            ({ data }) => data.$tide.id === heldJobId && observations.push(data.$tide.type),
          );
        if (job?.request.aggregate && !heldJobId) [heldJobId, job.options.every] = [id, 0];
        if (id === heldJobId && type === 'cancel') observations.push(type);
        if (id !== heldJobId || type !== 'ack') post.call(this, message);
      };
    });
    await dropSales(page);
    await expectPoll(() => getTileText(page, 'Rows')).toMatch(/running$/);
    await getFilterInput(page).fill('price > 3');
    await expectPoll(() => getTileText(page, 'Total')).toBe('Total price13,000,000final');
    const messages = await page.evaluate(() => observations);
    expect(messages).toContain('cancel');
    expect(messages).not.toContain('complete');
  });

  it('opens the sample by keyboard', async () => {
    const page = await openPage('file');
    await getButton(page, 'Use the sample').press('Enter');
    await expectPoll(() => getTileText(page, 'Rows')).toMatch(/final$/);
    const rowCount = readFileSync(join(getDirectory(), 'orders.csv'), 'latin1').split('\n').length - 2;
    expect(await getTileText(page, 'Rows')).toBe(`Rows${rowCount.toLocaleString('en-US')}final`);
    expect(await page.locator('.u-legend').textContent()).toContain('AmericasAsiaEuropeOceania');
  });

  it('recovers from a corrupt file, a bad cell and an unknown column', async () => {
    const page = await openPage('file');
    await dropFile(page, 'report.xlsx', 'PK\x03\x04\x14\0\x06\0');
    await expectPoll(() => getAlertText(page)).toMatch(/^report.xlsx could not be read/);
    await dropFile(page, 'empty.csv', 'city,price\n');
    await expectPoll(() => getAlertText(page)).toMatch(/^empty.csv has no rows/);

    const markup = '<img src=x onerror=alert(1)>';
    await dropFile(page, 'shop.csv', `city,price\n${markup},1\nLima,2\nLima,3\nLima,1.5.1\n`);
    await expectPoll(() => getAlertText(page)).toContain(
      'shop.csv line 5, column "price": "1.5.1" is not a number',
    );
    await getButton(page, 'Skip bad cells').click();
    await expectPoll(() => getTileText(page, 'Total')).toBe('Total price6.00final');
    expect((await getTableRows(page)).map(([city]) => city)).toEqual(['Lima', markup]);
    expect(await page.locator('main img').count()).toBe(0);

    await getFilterInput(page).fill('cty == "Lima"');
    await expectPoll(() => getFilterHelp(page)).toBe('Unknown column "cty". Did you mean "city"?');
    expect(await getTileText(page, 'Total')).toBe('Total price6.00final');
    await getFilterInput(page).fill('city == "Lima"');
    await expectPoll(() => getTileText(page, 'Total')).toBe('Total price5.00final');
  });

  it.each([
    ['bare.csv', '1,2\n4,5\n', 'There is no header', 'Total column15.00final'],
    ['units.csv', 'city,temp\n,(C)\nOslo,1\nLima,3\n', 'Skip that row', 'Total temp4.00final'],
    ['quotes.csv', 'item,n\n"a" b,1\nc,2\n', 'Quotes are ordinary text', 'Total n3.00final'],
    ['years.csv', 'day,n\n28-May-55,1\n29-May-55,2\n', '1900s', 'Total n3.00final'],
    ['totals.csv', 'tag,n\na,1\nb,2\nTotal,3\n', 'Skip totals', 'Total n3.00final'],
  ])('offers a button for the option that %s needs', async (name, text, button, total) => {
    const page = await openPage('file');
    await dropFile(page, name, text);
    await getButton(page, button).click();
    await expectPoll(() => getTileText(page, 'Total')).toBe(total);
  });

  it('offers the types of a column whose group keys are ambiguous', async () => {
    const page = await openPage('file');
    await dropFile(page, 'versions.csv', 'name,version\na,3.1\nb,3.10\n');
    await getSelect(page, 'First group').selectOption('version');
    await getButton(page, '“version” is text').click();
    await expectPoll(() => getGroupCounts(page)).toEqual([
      ['3.1', '1'],
      ['3.10', '1'],
    ]);
  });

  it('opens NDJSON that is named .json', async () => {
    const page = await openPage('file');
    await dropFile(page, 'lines.json', '{"n":1}\n{"n":2}\n');
    await expectPoll(() => getTileText(page, 'Total')).toBe('Total n3.00final');
  });

  it('groups nested records by their paths', async () => {
    const page = await openPage('file');
    const records = [
      { tags: ['a'], shop: { city: 'Oslo' }, n: 2 },
      { shop: { city: 'Oslo' }, n: 3 },
      { shop: null, n: 1 },
    ];
    await dropFile(page, 'sales.json', JSON.stringify(records));
    await expectPoll(async () => (await getTableRows(page))[0]?.slice(0, 3)).toEqual(['Oslo', '2', '5.00']);
  });

  it('reads ambiguous dates in the order that the user chooses', async () => {
    const page = await openPage('file');
    await dropFile(page, 'days.csv', 'day,price\n01/02/2024,1\n03/02/2024,2\n');
    await getButton(page, 'Day first').click();
    await expectPoll(async () => (await getTableRows(page)).map((row) => row.slice(0, 3))).toEqual([
      ['2024-02', '2', '3.00'],
    ]);
  });
});

describe('the filter', () => {
  const ORDERS = 'date,region,price\n2024-01-05,Asia,1\n2024-01-06,Europe,2\n2024-02-07,Asia,4\n';

  it.each([
    ['region', /^region \(a string\) is not a condition/],
    ['region == "As', /quote/],
    ['date > 2015', /^date \(a date\) cannot be compared with 2015/],
    ['price > "abc"', /cannot be compared/],
  ])('shows the error in %s under its input, and keeps the result', async (where, message) => {
    const page = await openPage('file');
    await dropFile(page, 'orders.csv', ORDERS);
    await expectTotal(page, 'Total price7.00final');
    await getFilterInput(page).fill(where);
    await expectPoll(() => getFilterHelp(page)).toMatch(message);
    expect(await page.getByRole('alert').count()).toBe(0);
    expect(await getTileText(page, 'Total')).toBe('Total price7.00final');
    await getFilterInput(page).fill('region == "Asia"');
    await expectTotal(page, 'Total price5.00final');
  });

  it('shows an error that is found only by the scan under its input', async () => {
    const page = await openPage('file');
    await dropFile(page, 'orders.csv', ORDERS);
    // A number may be a timestamp, so only the values of `price` show that it is not one.
    await getFilterInput(page).fill('price > "2024-01-05"');
    await expectPoll(() => getFilterHelp(page)).toMatch(/^price \(a number, such as 1\) cannot be compared/);
    expect(await page.getByRole('alert').count()).toBe(0);
  });

  it('and the grouping stay when an option of the reader changes', async () => {
    const page = await openPage('file');
    await dropFile(page, 'uneven.csv', `city,shop,price\n${'Oslo,a,1\nLima,b,2\n'.repeat(50_000)}Oslo,c\n`);
    await getButton(page, 'Allow uneven rows').waitFor();
    await getSelect(page, 'First group').selectOption('shop');
    await getFilterInput(page).fill('city == "Oslo"');
    await getButton(page, 'Allow uneven rows').click();
    await expectPoll(() => getGroupCounts(page)).toEqual([
      ['a', '50,000'],
      ['c', '1'],
    ]);
    expect(await getFilterInput(page).inputValue()).toBe('city == "Oslo"');
  });
});

describe('formats', () => {
  it.each([
    ['wrapped.json', '{"page":1,"data":[{"n":1},{"n":2}]}'],
    ['numbers.csv.gz', gzipSync('n,tag\n1,a\n2,b\n')],
  ])('opens %s', async (name, content) => {
    const page = await openPage('file');
    await chooseFile(page, name, content);
    await expectTotal(page, 'Total n3.00final');
  });

  it('offers each array of a JSON object', async () => {
    const page = await openPage('file');
    await dropFile(page, 'report.json', '{"sales":[{"n":1}],"refunds":[{"n":2}]}');
    await getButton(page, 'refunds').click();
    await expectTotal(page, 'Total n2.00final');
    await getSelect(page, 'Array').selectOption('sales');
    await expectTotal(page, 'Total n1.00final');
  });

  it.each([
    ['photo.png', readFileSync(getDatasetPath('gimp.png')), 'photo.png is an image, not text.'],
    ['logo.svg', '<svg xmlns="http://www.w3.org/2000/svg"/>\n', 'this looks like HTML, XML or PDF, not CSV.'],
    ['zipped.csv', gzipSync('n\n1\n'), 'zipped.csv is gzip, not text.'],
    ['object.json', '{"n":1,\n"m":2}', 'the JSON must be an array of records.'],
  ])('says what %s is, and names no option', async (name, content, problem) => {
    const page = await openPage('file');
    await chooseFile(page, name, content);
    await expectPoll(async () => (await getAlertText(page)).slice(-problem.length)).toBe(problem);
    expect(await page.getByRole('alert').getByRole('button').count()).toBe(0);
  });

  it('offers no choice twice', async () => {
    const page = await openPage('file');
    await dropFile(page, 'broken.csv', '{"n":1}\n{"n":\n');
    await getButton(page, 'Read as NDJSON').click();
    await expectPoll(() => getAlertText(page)).toContain('broken.csv line 2');
    await dropFile(page, 'scalar.json', '42');
    await getButton(page, 'Read as JSON').click();
    await expectPoll(() => page.getByRole('alert').getByRole('button').allTextContents()).toEqual([
      'Read as NDJSON',
    ]);
  });

  it('opens Parquet', async () => {
    const path = getDatasetPath('flights-3m.parquet');
    const [{ total }] = await queryDuckDb(`select sum(delay)::double as total from '${path}'`);
    const page = await openPage('file');
    await page.locator('input[type=file]').setInputFiles(path);
    await expectTotal(page, `Total delay${Number(total).toLocaleString('en-US')}final`);
  });

  it.each(['flights.arrow', 'flights'])('opens Arrow that is named %s', async (name) => {
    const records = JSON.parse(readFileSync(getDatasetPath('flights-200k.json'), 'utf8'));
    const total = records.reduce((sum, { delay }) => sum + delay, 0);
    const page = await openPage('file');
    await chooseFile(page, name, readFileSync(getDatasetPath('flights-200k.arrow')));
    await expectTotal(page, `Total delay${total.toLocaleString('en-US')}final`);
  });

  it('opens the sheet of a workbook that the user chooses, and switches to the others', async () => {
    const createSheet = (header: string[], value: number) =>
      toSheetXml([header, ['tea', value], ['cake', 8]]);
    const workbook = await createWorkbook({
      March: createSheet(['item', 'price'], 1),
      April: createSheet(['item', 'price'], 2),
      Stock: createSheet(['product', 'units'], 3),
    });
    const page = await openPage('file');
    await chooseFile(page, 'sales.xlsx', workbook);
    await getButton(page, 'April').click();
    await expectTotal(page, 'Total price10.00final');
    await getFilterInput(page).fill('item == "tea"');
    await expectTotal(page, 'Total price2.00final');
    await getSelect(page, 'Sheet').selectOption('March');
    await expectTotal(page, 'Total price1.00final');
    await getSelect(page, 'Sheet').selectOption('Stock');
    await expectTotal(page, 'Total units11.00final');
    expect(await getFilterHelp(page)).toMatch(/^Unknown column "item"/);
  });
});

describe('columns', () => {
  it.each([
    ['mostly NA', 'tips.csv', `n,tip\n${'1,NA\n1,NA\n1,0.5\n'.repeat(10)}`],
    ['empty until late', 'tips.csv', `n,tip\n${'1,\n'.repeat(50_000)}1,5\n${'1,\n'.repeat(50_000)}`],
    ['absent until late', 'tips.ndjson', `${'{"n":1}\n'.repeat(50_000)}{"n":1,"tip":5}\n`],
  ])('sums one that is %s', async (_, name, content) => {
    const page = await openPage('file');
    await dropFile(page, name, content);
    await getSelect(page, 'Column of aggregate 1').selectOption('tip');
    await expectTotal(page, 'Total tip5.00final');
  });

  it.each([
    [['Jun 12 1998', 'Aug 07 1998', 'Jan 02 2001']],
    [['1998/06/12 00:47', '1998/08/07 10:00', '2001/01/02 23:59']],
    [[Date.UTC(1998, 5, 12), Date.UTC(1998, 7, 7), Date.UTC(2001, 0, 2)]],
    [[Date.UTC(1998, 5, 12) / 1000, Date.UTC(1998, 7, 7) / 1000, Date.UTC(2001, 0, 2) / 1000]],
  ])('groups the JSON dates %j by year', async (dates) => {
    const page = await openPage('file');
    await dropFile(page, 'films.json', JSON.stringify(dates.map((released) => ({ released }))));
    await getSelect(page, 'First group').selectOption('released, by year');
    await expectPoll(() => getGroupCounts(page)).toEqual([
      ['1998', '2'],
      ['2001', '1'],
    ]);
  });
});

describe('results', () => {
  it('shows a large total and long names in full at 360 px', async () => {
    const page = await openPage('file');
    await page.setViewportSize({ width: 360, height: 800 });
    const lines = ['North', 'South', 'West'].map(
      (name) => `International_Business_Machines_of_Europe_${name},71876811\n`,
    );
    await dropFile(page, 'sales.csv', `company,consolidated revenue before tax\n${lines.join('')}`);
    await expectTotal(page, 'Total consolidated revenue before tax215,630,433final');
    const clippedTexts = await page
      .locator('html, .tile .label, .tile .value, .bars li > span, tbody th')
      .evaluateAll((elements) =>
        elements
          .filter((element) => element.scrollWidth > element.clientWidth)
          .map(({ textContent }) => textContent),
      );
    expect(clippedTexts).toEqual([]);
  });

  it('pages through every group, also past the limit of one request', async () => {
    const page = await openPage('file');
    const keys = Array.from({ length: 5250 }, (_, index) => `key${String(index).padStart(4, '0')}`);
    await dropFile(page, 'keys.csv', `key,n\n${keys.join(',1\n')},1\n`);
    await expectTotal(page, 'Total n5,250.00final');
    for (const [button, start, range] of [
      ['Next page', 100, '101–200 of 5,001+'],
      ['Last known page', 5000, '5,001–5,100 of 5,250'],
      ['Last page', 5200, '5,201–5,250 of 5,250'],
      ['First page', 0, '1–100 of 5,001+'],
    ] as const) {
      await getButton(page, button).click();
      await expectPoll(async () => (await getTableRows(page)).map(([key]) => key)).toEqual(
        keys.slice(start, start + 100),
      );
      await expectPoll(() => page.locator('.pagination:visible span').textContent()).toBe(range);
    }
  });

  it('keeps the focus nearby when the focused button is removed', async () => {
    const page = await openPage('file');
    const [fileChooser] = await Promise.all([
      page.waitForEvent('filechooser'),
      getButton(page, 'Choose a file').press('Enter'),
    ]);
    await fileChooser.setFiles({
      name: 'shop.csv',
      mimeType: '',
      buffer: Buffer.from('city,price\nOslo,1\nLima,2\nLima,1.5.1\n'),
    });
    await expectPoll(() => getFocusedText(page)).toBe('shop.csv');
    await getButton(page, 'Skip bad cells').press('Enter');
    await expectTotal(page, 'Total price3.00final');
    expect(await getFocusedText(page)).toBe('shop.csv');
    await getButton(page, 'Remove aggregate 3').press('Enter');
    await expectPoll(() => page.locator('fieldset:focus-within legend').textContent()).toBe('Aggregates');
  });
});
