import { setTimeout as sleep } from 'node:timers/promises';
import { randomLogNormal, randomPoisson } from 'd3-random';

const TICK_MS = 250;
const MINUTE_MS = 60_000;
const ROUTES = [
  { route: 'GET /products', perSecond: 42, ms: 34, errors: 0.002 },
  { route: 'GET /search', perSecond: 27, ms: 88, errors: 0.004 },
  { route: 'GET /cart', perSecond: 18, ms: 21, errors: 0.001 },
  { route: 'POST /cart', perSecond: 11, ms: 47, errors: 0.006 },
  { route: 'POST /checkout', perSecond: 5, ms: 170, errors: 0.02 },
];
const getNoise = randomLogNormal(0, 0.45);

/**
 * Returns the synthetic requests of one tick. The load oscillates, and latency and errors spike periodically.
 *
 * @param {number} start
 */
function generateHits(start) {
  const load = 1 + 0.22 * Math.sin(start / 31_000) + 0.09 * Math.sin(start / 8300);
  const degradation = Math.max(0, Math.sin(start / 34_000)) ** 14;
  return ROUTES.flatMap(({ route, perSecond, ms, errors }) =>
    Array.from({ length: randomPoisson((perSecond * load * TICK_MS) / 1000)() }, () => ({
      time: Math.floor(start + Math.random() * TICK_MS),
      route,
      ms: Math.round(10 * ms * getNoise() * (0.6 + 0.4 * load + 1.1 * degradation)) / 10,
      status: Math.random() < errors * (1 + 14 * degradation) ? 500 : 200,
      visitor: Math.floor(Math.random() ** 2 * 9000),
    })),
  );
}

/**
 * Backfills the last five minutes, and then appends for as long as the process runs.
 *
 * @param {import('rx-tide').Stream<{ time: number }>} stream
 */
export async function generateTraffic(stream) {
  await stream.create({ retention: 15 * MINUTE_MS });
  const { floor, head } = await stream.describe();
  const lastRecords =
    head > floor ? (await stream.take({ after: head - 2, maxRecords: 1, timeout: 5000 })).records : [];
  let nextTickTime = lastRecords[0]?.time ?? 0;

  async function appendDueTicks() {
    nextTickTime = Math.max(nextTickTime, Date.now() - 5 * MINUTE_MS);
    const appender = stream.appender();
    for (let tickCount = 1; nextTickTime + TICK_MS <= Date.now(); nextTickTime += TICK_MS, tickCount++) {
      for (const hit of generateHits(nextTickTime)) appender.append(hit);
      if (tickCount % 100 === 0) await appender.flush();
    }
    await appender.flush();
  }

  async function appendContinuously() {
    for (;;) await sleep(TICK_MS).then(appendDueTicks);
  }

  await appendDueTicks();
  void appendContinuously();
}
