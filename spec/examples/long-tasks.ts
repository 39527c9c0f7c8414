import type { Page } from 'playwright-core';

/** The threshold of the Long Tasks API. */
const LONG_TASK_MS = 50;

/**
 * Returns the long tasks that a `PerformanceObserver` reports while `action` runs. The observer measures wall time,
 * which on a loaded machine includes the time for which the thread was descheduled. So a task is omitted if
 * Chromium's trace shows that it used less than 50 ms of CPU time.
 */
export async function findLongTasks(page: Page, action: () => Promise<unknown>) {
  const browser = page.context().browser()!;
  await browser.startTracing(page, {
    categories: ['disabled-by-default-devtools.timeline', 'blink.user_timing'],
  });
  const recording = await page.evaluateHandle(() => {
    const entries: PerformanceEntry[] = [];
    const observer = new PerformanceObserver((list) => entries.push(...list.getEntries()));
    observer.observe({ type: 'longtask' });
    return { entries, observer, markTime: performance.mark('recording').startTime };
  });
  await action();
  const tasks = await recording.evaluate(async ({ entries, observer, markTime }) => {
    await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
    entries.push(...observer.takeRecords());
    observer.disconnect();
    return entries.map(({ startTime, duration }) => ({ startMs: startTime - markTime, wallMs: duration }));
  });

  const { traceEvents } = JSON.parse(String(await browser.stopTracing()));
  const mark = traceEvents.find(({ name }) => name === 'recording');
  const tracedTasks = traceEvents.filter(
    ({ name, pid, tid }) => name === 'RunTask' && pid === mark.pid && tid === mark.tid,
  );
  return tasks
    .map(({ startMs, wallMs }) => {
      // The trace is in microseconds.
      const midpoint = mark.ts + 1000 * (startMs + wallMs / 2);
      const tracedTask = tracedTasks.find(({ ts, dur }) => ts <= midpoint && midpoint <= ts + dur);
      return { wallMs, cpuMs: tracedTask?.tdur === undefined ? wallMs : tracedTask.tdur / 1000 };
    })
    .filter(({ cpuMs }) => cpuMs >= LONG_TASK_MS);
}
