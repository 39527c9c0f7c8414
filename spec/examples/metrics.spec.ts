import { remoteStore } from 'rx-tide';
import { describe, expect, it } from 'vitest';
import { expectPoll, getTableRows, getTileText, useDashboard } from './support.ts';

const { openPage, getUrl, killServer, startServer, suspendServer } = useDashboard();

const getTrafficStream = () => remoteStore(`${getUrl()}/streams`).stream('traffic');
const getTitle = (page) => page.locator('h1:visible').textContent();

async function getPosition(page) {
  const text = await page.locator('#position').textContent();
  const [, total = '0', offset = '0'] =
    text.replaceAll(',', '').match(/(\d+) records read up to offset (\d+)/) ?? [];
  return { total: Number(total), offset: Number(offset) };
}

async function waitForHead(page) {
  const { head } = await getTrafficStream().describe();
  await expectPoll(async () => (await getPosition(page)).offset).toBeGreaterThan(head);
}

describe('the metrics view', () => {
  it('marks its aggregates as catching up until it has read the backlog', async () => {
    const page = await openPage('file');
    const backlogGate = Promise.withResolvers<void>();
    // The size of a catch-up request doubles from 128 KiB, and the backlog is a few megabytes.
    await page.route(/\/v1\/records.*bytes=524288/, async (route) => {
      await backlogGate.promise;
      await route.continue();
    });
    await page.getByRole('link', { name: 'Live metrics' }).click();
    await expectPoll(() => getTileText(page, 'Requests')).toMatch(/^Requests[1-9][\d,]*catching up$/);
    expect(await getTitle(page)).toBe('Catching up…');
    backlogGate.resolve();
    await expectPoll(() => getTitle(page)).toBe('The last five minutes');
    expect(await getTileText(page, 'Requests')).toMatch(/running$/);
  });

  it('is marked as stale within 5 seconds when the server is suspended, and recovers', async () => {
    const page = await openPage('metrics');
    await expectPoll(() => getTitle(page)).toBe('The last five minutes');
    // With the page's timers under the test's control, the 5 seconds do not depend on the load of the machine.
    await page.clock.install();
    await page.reload();
    await expectPoll(() => getTitle(page)).toBe('The last five minutes');
    // `pauseAt` rejects if its time has already passed, and the poll then repeats it.
    await expectPoll(async () =>
      page.clock.pauseAt(await page.evaluate(() => Date.now() + 500)),
    ).toBeUndefined();
    const resumeServer = suspendServer();
    await page.clock.runFor(5000);
    await expectPoll(() => getTitle(page)).toBe('Stale metrics');
    const staleText = await getTileText(page, 'Requests');
    expect(staleText).toMatch(/stale$/);
    expect(await page.locator('.connection').textContent()).toBe('reconnecting');
    await page.clock.runFor(10_000);
    expect(await getTileText(page, 'Requests')).toBe(staleText);

    resumeServer();
    await page.clock.resume();
    await expectPoll(() => getTitle(page)).toBe('The last five minutes');
  });

  it('loses no record when the server is killed and restarted, and reloads from its checkpoint', async () => {
    const page = await openPage('metrics');
    const getRoutesText = async () => JSON.stringify(await getTableRows(page));
    await waitForHead(page);
    await expectPoll(getRoutesText).toContain('POST /checkout');

    await killServer();
    await expectPoll(() => page.getByRole('alert').textContent()).toContain('The server cannot be reached');
    const previousRoutesText = await getRoutesText();
    await startServer();

    await waitForHead(page);
    await expectPoll(getRoutesText).not.toBe(previousRoutesText);
    await expectPoll(() => page.getByRole('alert').count()).toBe(0);
    const { total, offset } = await getPosition(page);
    expect(total).toBe(offset + 1);

    // A checkpoint is saved about once a second, which is about 100 records.
    await expectPoll(async () => (await getPosition(page)).offset).toBeGreaterThan(offset + 300);
    // With the records blocked, only the checkpoint can supply these aggregates.
    await page.route('**/v1/records?*', (route) =>
      route.request().url().includes('after') ? route.abort() : route.continue(),
    );
    await page.reload();
    await expectPoll(async () => (await getPosition(page)).offset).toBeGreaterThanOrEqual(offset);
  }, 180_000);
});

describe('the server', () => {
  it('rejects a write to the traffic stream', async () => {
    await expect(getTrafficStream().close()).rejects.toMatchObject({ code: 'FORBIDDEN' });
  });
});
