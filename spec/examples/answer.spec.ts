import { remoteStore } from 'rx-tide';
import { describe, expect, it } from 'vitest';
import topics from '../../examples/dashboard/topics.json' with { type: 'json' };
import { expectPoll, getButton, getFocusedText, useDashboard } from './support.ts';

const { openPage, getUrl, killServer, startServer } = useDashboard();

const getAnswerText = (page) => page.locator('.answer').textContent();
const getStatusText = (page) => page.locator('.answer-status').textContent();
const getLogText = (page) => page.locator('.log').textContent();
const getQuestionButton = (page, topic: string) => page.getByRole('button', { name: topics[topic].question });
const waitForTokens = (page) => expectPoll(() => getAnswerText(page)).toMatch(/^(\S+\s+){5}/);

async function openAnswer(topic: string) {
  const page = await openPage('answer');
  await getQuestionButton(page, topic).click();
  await waitForTokens(page);
  return page;
}

async function listOpenAnswers() {
  const { streams } = await remoteStore(`${getUrl()}/streams`).namespace('answers').list();
  return streams.filter(({ closed }) => !closed).map(({ name }) => name);
}

describe('the answer view', () => {
  it('shows each token once, through a retry of the producer, a reload and a restart of the server', async () => {
    const page = await openAnswer('reload');
    await getButton(page, 'Crash the producer').click();
    await expectPoll(() => getLogText(page)).toContain('Attempt 2 started');
    await page.reload();
    await expectPoll(() => getAnswerText(page)).not.toBe('');
    expect((await getAnswerText(page)).length).toBeLessThan(topics.reload.answer.length);
    await killServer();
    await expectPoll(() => page.getByRole('alert').textContent()).toContain('The server cannot be reached');
    await startServer();
    await expectPoll(() => getStatusText(page)).toBe('DoneThe producer finished its answer.');
    expect(await getAnswerText(page)).toBe(topics.reload.answer);
  }, 180_000);

  it('aborts a stalled producer with Stop, and keeps the focus nearby', async () => {
    const page = await openAnswer('stop');
    // A stalled producer appends nothing, so only its signal can abort it.
    await getButton(page, 'Stall it').click();
    await expectPoll(() => getStatusText(page)).toBe('StalledNo token has arrived for 8 seconds.');
    await getButton(page, 'Stop').press('Enter');
    await expectPoll(() => getLogText(page)).toContain('Attempt 1 was aborted: STREAM_CLOSED');
    await expectPoll(() => getFocusedText(page)).toContain('Stop closed the stream');
    const text = await getAnswerText(page);
    expect(topics.stop.answer.startsWith(text)).toBe(true);
    expect(text).not.toBe(topics.stop.answer);
  });

  it('has one producer after a double click, a later click and another question', async () => {
    const page = await openPage('answer');
    await getQuestionButton(page, 'retry').dblclick();
    await waitForTokens(page);
    const firstId = page.url().split('/').at(-1);
    expect(await listOpenAnswers()).toEqual([firstId]);

    await Promise.all([page.waitForResponse(/describe/), getQuestionButton(page, 'retry').click()]);
    await getButton(page, 'Stall it').click();
    expect(await listOpenAnswers()).toEqual([firstId]);

    await getQuestionButton(page, 'stop').press('Enter');
    await page.waitForURL(/answer\/stop-/);
    await page.getByRole('heading', { name: topics.stop.question }).waitFor();
    expect(await listOpenAnswers()).toEqual([page.url().split('/').at(-1)]);
    expect(await getFocusedText(page)).toBe(topics.stop.question);
    await getButton(page, 'Stop').click();
    await expectPoll(listOpenAnswers).toEqual([]);
  });

  it('offers Stop again after a visit to another view', async () => {
    const page = await openAnswer('stop');
    await page.getByRole('link', { name: 'A file' }).click();
    await page.getByRole('link', { name: 'Token stream' }).click();
    await getButton(page, 'Stop').click();
    await expectPoll(() => getLogText(page)).toContain('Attempt 1 was aborted: STREAM_CLOSED');
  });
});
