import type { Page } from 'playwright-core';
import { describe, expect, it } from 'vitest';
import { CUSTOMERS, DAY_MS, OrderFeed, type Order } from '../../examples/dashboard/src/orders/feed.ts';
import { findLongTasks } from './long-tasks.ts';
import { expectPoll, getTableRows, useDashboard } from './support.ts';

const ROW_COUNT = 10_000;
const { openPage } = useDashboard();

type JoinedOrder = Order & { name: string; region: string };
type Predicates = Partial<
  Record<'day' | 'amount' | 'Region' | 'Category' | 'Status' | 'customer', (order: JoinedOrder) => boolean>
>;

/** Applies the first `eventCount` events of the feed to a Map, without the library. */
function replayFeed(rowCount: number, eventCount: number) {
  const feed = new OrderFeed(rowCount);
  const orders = new Map<number, Order>();
  const counts = { created: 0, edited: 0, cancelled: 0 };
  const getTotalCount = () => counts.created + counts.edited + counts.cancelled;
  for (let events = [...feed.readHistory()]; getTotalCount() < eventCount; events = feed.createTick()) {
    for (const event of events) {
      counts[event.type]++;
      if (event.type === 'created') orders.set(event.order.id, event.order);
      else if (event.type === 'cancelled') expect(orders.delete(event.id)).toBe(true);
      else Object.assign(orders.get(event.fields.id)!, event.fields);
    }
    for (const id of orders.keys().take(Math.max(orders.size - rowCount, 0))) orders.delete(id);
  }
  expect(getTotalCount()).toBe(eventCount);
  return {
    orders: [...orders.values()].map((order) => ({ ...CUSTOMERS[order.customerId], ...order })),
    counts,
  };
}

const sumAmounts = (orders: Order[]) => orders.reduce((sum, { amount }) => sum + amount, 0);
const formatInteger = (value: number) => Math.round(value).toLocaleString('en-US');
const formatMoney = (cents: number, options?: Intl.NumberFormatOptions) =>
  (cents / 100).toLocaleString('en-US', { style: 'currency', currency: 'USD', ...options });
const formatRevenue = (orders: Order[]) =>
  formatMoney(sumAmounts(orders), {
    notation: 'compact',
    minimumSignificantDigits: 3,
    maximumSignificantDigits: 3,
  });
const getDay = ({ placedAt }: Order) => placedAt - (placedAt % DAY_MS);

/** Returns the orders that pass every predicate but `ignoredName`. */
const selectOrders = (orders: JoinedOrder[], predicates: Predicates, ignoredName?: keyof Predicates) =>
  orders.filter((order) =>
    Object.entries(predicates).every(([name, test]) => name === ignoredName || test(order)),
  );

const getPanel = (page: Page, name: string) => page.getByRole('region', { name, exact: true });
const getButton = (page: Page, name: string) => page.getByRole('button', { name, exact: true });
const getBar = (page: Page, name: string) => page.locator('.bar-list button', { hasText: name });
const getHandle = (page: Page, label: string, part: 'start' | 'end') =>
  page.getByRole('slider', { name: `${label}: ${part}` });
const getBrush = (page: Page, label: string) =>
  Promise.all(
    (['start', 'end'] as const).map(async (part) =>
      Number(await getHandle(page, label, part).getAttribute('aria-valuenow')),
    ),
  );
const getEventCount = async (page: Page) =>
  Number((await page.locator('.event-count').textContent())!.split(' ')[0].replaceAll(',', ''));
const waitForState = (page: Page, state: string) =>
  page.locator(`.orders[data-state=${state}][data-stale=false]`).waitFor({ timeout: 150_000 });

/** Waits until the paused page shows the totals, bars and drill-down that the replayed feed has under `predicates`. */
async function expectViews(
  page: Page,
  predicates: Predicates,
  { pageIndex = 0, sortField = 'amount', rowCount = ROW_COUNT } = {},
) {
  await waitForState(page, 'paused');
  // An event that was sent before the pause may still arrive.
  await expect
    .poll(
      async () => {
        const { orders } = replayFeed(rowCount, await getEventCount(page));
        const matches = selectOrders(orders, predicates);
        const deliveredCount = matches.filter(({ status }) => status === 'Delivered').length;
        expect(await page.locator('.orders .tile .value').allTextContents()).toEqual([
          `$${formatInteger(sumAmounts(matches) / 100)}`,
          formatInteger(matches.length),
          matches.length > 0 ? formatMoney(sumAmounts(matches) / matches.length) : '–',
          matches.length > 0 ? `${((100 * deliveredCount) / matches.length).toFixed(1)}%` : '–',
        ]);
        for (const [name, field] of [
          ['Region', 'region'],
          ['Category', 'category'],
          ['Status', 'status'],
        ] as const) {
          const groups = Object.groupBy(selectOrders(orders, predicates, name), (order) => order[field]);
          const expected = [...new Set(orders.map((order) => order[field]))].map(
            (key) =>
              key +
              (name === 'Status'
                ? formatInteger(groups[key]?.length ?? 0)
                : formatRevenue(groups[key] ?? [])),
          );
          expect((await getPanel(page, name).getByRole('button').allTextContents()).sort()).toEqual(
            expected.sort(),
          );
        }
        const topTen = [...Map.groupBy(selectOrders(orders, predicates, 'customer'), ({ name }) => name)]
          .sort(([, left], [, right]) => sumAmounts(right) - sumAmounts(left))
          .slice(0, 10);
        expect(await getPanel(page, 'Top ten customers').getByRole('button').allTextContents()).toEqual(
          topTen.map(([name, group]) => name + formatRevenue(group)),
        );
        expect((await getTableRows(page)).map((cells) => cells.toSpliced(2, 1))).toEqual(
          matches
            .sort((left, right) => right[sortField] - left[sortField])
            .slice(10 * pageIndex, 10 * pageIndex + 10)
            .map(({ id, name, category, status, amount }) => [
              `#${id}`,
              name,
              category,
              status,
              formatMoney(amount),
            ]),
        );
        return true;
      },
      { timeout: 45_000 },
    )
    .toBe(true);
}

async function openPaused() {
  const page = await openPage(`orders?rows=${ROW_COUNT}`);
  await getButton(page, 'Pause').click();
  await waitForState(page, 'paused');
  return page;
}

/** Drags across the chart `label`, between two fractions of its width. */
async function dragBrush(page: Page, label: string, from: number, to: number, steps = 3) {
  const chart = page.getByRole('group', { name: label, exact: true });
  await chart.scrollIntoViewIfNeeded();
  const { x, y, width, height } = (await chart.boundingBox())!;
  await page.mouse.move(x + from * width, y + height / 4);
  await page.mouse.down();
  await page.mouse.move(x + to * width, y + height / 4, { steps });
  await page.mouse.up();
}

const isInDays =
  ([first, last]: number[]) =>
  (order: Order) =>
    getDay(order) >= first && getDay(order) <= last;
const isInAmounts =
  (minDollars: number, endDollars: number) =>
  ({ amount }: Order) =>
    amount >= 100 * minDollars && amount < 100 * endDollars;

describe('the orders dashboard', { timeout: 120_000 }, () => {
  it('is the default view, marks its values while a million rows load, and changes size', async () => {
    const page = await openPage('');
    await page.getByLabel('Number of orders').selectOption('1000000');
    await page
      .locator('.orders[data-state=loading]', { hasText: /of 1,000,000 generated/ })
      .locator('tbody tr')
      .first()
      .waitFor();
    const [firstDay, lastDay] = await getBrush(page, 'Date');
    expect((lastDay - firstDay) / DAY_MS).toBeGreaterThanOrEqual(115);
    await getButton(page, 'Pause').click();
    await page.getByLabel('Number of orders').selectOption('10000');
    expect(page.url()).toMatch(/#\/orders\?rows=10000$/);
    await expectViews(page, {});
    expect(await page.getByRole('progressbar').count()).toBe(0);
  });

  it('keeps its size and filters while another view is open, and each view has a title', async () => {
    const page = await openPaused();
    await getBar(page, 'Europe').click();
    await page.getByRole('link', { name: 'A file' }).click();
    await expectPoll(() => page.title()).toBe('A file · rx-tide');
    await page.getByRole('link', { name: 'Orders' }).click();
    expect(await page.getByLabel('Number of orders').inputValue()).toBe(String(ROW_COUNT));
    await expectViews(page, { Region: ({ region }) => region === 'Europe' });
    expect(await page.title()).toBe('Orders · rx-tide');
  });

  it('reports an invalid rows parameter', async () => {
    const page = await openPage('orders?rows=many');
    expect(await page.getByRole('alert').textContent()).toContain(
      'an integer from 1000 to 2000000, not “many”',
    );
  });

  it('creates, moves, resizes and clears a brush by pointer', async () => {
    const page = await openPaused();
    // The histogram has 48 buckets of $25.
    const toFraction = (dollars: number) => dollars / 1200;
    await dragBrush(page, 'Amount', toFraction(487), toFraction(212));
    await expectViews(page, { amount: isInAmounts(200, 500) });
    await dragBrush(page, 'Amount', toFraction(362), toFraction(462));
    await expectViews(page, { amount: isInAmounts(300, 600) });
    await dragBrush(page, 'Amount', toFraction(600), toFraction(1300));
    const amount = isInAmounts(300, 1200);
    await expectViews(page, { amount });

    const [firstDay, lastDay] = await getBrush(page, 'Date');
    const toDayFraction = (index: number) => (index + 0.5) / ((lastDay - firstDay) / DAY_MS + 1);
    await dragBrush(page, 'Date', toDayFraction(40), toDayFraction(95));
    await expectViews(page, { amount, day: isInDays([firstDay + 40 * DAY_MS, firstDay + 95 * DAY_MS]) });
    await dragBrush(page, 'Date', 0.1, 0.1, 1);
    await expectViews(page, { amount });
  });

  it('resizes, moves and clears a brush by keyboard', async () => {
    const page = await openPaused();
    const [firstDay, lastDay] = await getBrush(page, 'Date');
    for (const key of ['PageUp', 'ArrowRight']) await getHandle(page, 'Date', 'start').press(key);
    for (const key of ['Tab', 'PageDown', 'PageDown', 'Shift+ArrowLeft']) await page.keyboard.press(key);
    await expectViews(page, { day: isInDays([firstDay + 7 * DAY_MS, lastDay - 15 * DAY_MS]) });
    await page.keyboard.press('Home');
    await expectViews(page, { day: isInDays([firstDay + 7 * DAY_MS, firstDay + 7 * DAY_MS]) });
    await page.keyboard.press('Escape');
    await expectViews(page, {});
  });

  it('toggles categories, removes one filter, and clears all', async () => {
    const page = await openPaused();
    for (const name of ['Europe', 'Asia', 'Oceania', 'Asia', 'Sails']) await getBar(page, name).click();
    await getBar(page, 'Shipped').press('Space');
    const Region = ({ region }) => region === 'Europe' || region === 'Oceania';
    const Status = ({ status }) => status === 'Shipped';
    await expectViews(page, { Region, Status, Category: ({ category }) => category === 'Sails' });
    expect(await page.locator('.bar-list [aria-pressed=true] .name').allTextContents()).toEqual([
      'Europe',
      'Oceania',
      'Sails',
      'Shipped',
    ]);

    await getButton(page, 'Remove the filter Sails').press('Enter');
    await expectViews(page, { Region, Status });
    expect(await page.locator(':focus').textContent()).toBe('Clear filters');
    await getHandle(page, 'Date', 'end').press('Home');
    await expectViews(page, { Region, Status, day: isInDays(await getBrush(page, 'Date')) });
    await page.getByText('No order passes these filters.').waitFor();
    await page.getByText('No customer has a matching order.').waitFor();
    expect(await getPanel(page, 'Orders by amount').locator('.value-tick span').allTextContents()).toEqual([
      '0',
    ]);
    await getButton(page, 'Clear filters').click();
    await expectViews(page, {});
  });

  it('fills the days on which a customer has no order with zero', async () => {
    const page = await openPaused();
    const bar = getPanel(page, 'Top ten customers').getByRole('button').last();
    const customerName = await bar.locator('.name').textContent();
    await bar.click();
    const customer = ({ name }) => name === customerName;
    await expectViews(page, { customer });

    const { orders } = replayFeed(ROW_COUNT, await getEventCount(page));
    const ordersByDay = Map.groupBy(orders.filter(customer), getDay);
    const days = [...ordersByDay.keys()];
    const expected = Array.from({ length: (days.at(-1)! - days[0]) / DAY_MS + 1 }, (_, index) =>
      sumAmounts(ordersByDay.get(days[0] + index * DAY_MS) ?? []),
    );
    expect(expected).toContain(0);
    const points = await page.locator('.plot polyline').getAttribute('points');
    const heights = points!.split(' ').map((point) => 1 - Number(point.split(',')[1]));
    const scale = Math.max(...expected) / Math.max(...heights);
    expect(heights.map((height) => Math.round(height * scale))).toEqual(expected);
  });

  it('pages and sorts the matching orders, and returns to the first page for a new filter', async () => {
    const page = await openPaused();
    await getButton(page, 'Next page').dblclick();
    await expectViews(page, {}, { pageIndex: 2 });
    await getButton(page, 'Previous page').click();
    await expectViews(page, {}, { pageIndex: 1 });
    await getButton(page, 'Last page').click();
    await expectViews(page, {}, { pageIndex: ROW_COUNT / 10 - 1 });
    await getBar(page, 'Paddles').click();
    const Category = ({ category }) => category === 'Paddles';
    await expectViews(page, { Category });
    await getButton(page, 'Newest').click();
    await getButton(page, 'Next page').click();
    await expectViews(page, { Category }, { pageIndex: 1, sortField: 'placedAt' });
  });

  it('applies creations, edits and cancellations under a brush, and none while paused', async () => {
    const page = await openPaused();
    await dragBrush(page, 'Amount', 112 / 1200, 687 / 1200);
    await getButton(page, 'Resume').click();
    await waitForState(page, 'live');
    await expectPoll(() => getEventCount(page)).toBeGreaterThan(ROW_COUNT + 150);
    await getButton(page, 'Pause').click();
    await expectViews(page, { amount: isInAmounts(100, 700) });
    const eventCount = await getEventCount(page);
    const { created, edited, cancelled } = replayFeed(ROW_COUNT, eventCount).counts;
    expect(Math.min(created - ROW_COUNT, edited, cancelled)).toBeGreaterThan(0);
    // The feed has ten ticks a second.
    await page.waitForTimeout(500);
    expect(await getEventCount(page)).toBe(eventCount);
  });

  it('fits a viewport of 360 px', async () => {
    const page = await openPaused();
    await page.setViewportSize({ width: 360, height: 740 });
    await dragBrush(page, 'Date', 0.2, 0.9);
    await getBar(page, 'South America').click();
    await waitForState(page, 'paused');
    expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(360);
  });

  it('brushes a million live rows without a long task on the main thread', { timeout: 300_000 }, async () => {
    const page = await openPage('orders?rows=1000000');
    await waitForState(page, 'live');
    const blockMainThread = () =>
      page.evaluate(async () => {
        await new Promise((resolve) => setTimeout(resolve));
        let hash = 0;
        for (let index = 0; index < 2e8; index++) hash = (Math.imul(hash, 31) + index) | 0;
        return hash;
      });
    expect(await findLongTasks(page, blockMainThread)).not.toEqual([]);

    const eventCount = await getEventCount(page);
    const orderCounts = new Set<string | null>();
    const longTasks = await findLongTasks(page, async () => {
      for (const [label, from, to] of [
        ['Date', 0.2, 0.5],
        ['Date', 0.35, 0.8],
        ['Amount', 87 / 1200, 612 / 1200],
      ] as const) {
        await dragBrush(page, label, from, to, 30);
        await waitForState(page, 'live');
        orderCounts.add(await page.locator('.orders .tile .value').nth(1).textContent());
      }
    });
    expect(longTasks).toEqual([]);
    expect(orderCounts.size).toBe(3);
    expect(await getEventCount(page)).toBeGreaterThan(eventCount);

    await getButton(page, 'Pause').click();
    const day = isInDays(await getBrush(page, 'Date'));
    await expectViews(page, { day, amount: isInAmounts(75, 625) }, { rowCount: 1_000_000 });
  });
});
