import { createWriteStream, existsSync } from 'node:fs';
import { rename } from 'node:fs/promises';
import { pipeline } from 'node:stream/promises';
import { randomLcg, randomLogNormal, randomPoisson } from 'd3-random';

const DAYS = 731;
const REGIONS = [
  { name: 'Americas', orders: 640, growth: 0.45, season: 0.16, hours: 30 },
  { name: 'Europe', orders: 520, growth: 0.2, season: 0.22, hours: 26 },
  { name: 'Asia', orders: 250, growth: 2.3, season: 0.08, hours: 41 },
  { name: 'Oceania', orders: 170, growth: 0.6, season: -0.3, hours: 58 },
];
const PRODUCTS = Object.entries({
  Wetsuits: 180,
  Boards: 420,
  Fins: 55,
  Leashes: 28,
  Wax: 6,
  Bags: 90,
  Racks: 140,
});
const CHANNELS = ['Web', 'Web', 'Web', 'App', 'App', 'Shop'];

/** Yields the CSV lines of two years of synthetic orders, a day at a time. */
function* generateOrders() {
  const random = randomLcg(0.7);
  const getNoise = randomLogNormal.source(random)(0, 0.35);
  const createPoisson = randomPoisson.source(random);
  /** @type {<T>(list: readonly T[]) => T} */
  const pickRandom = (list) => /** @type {never} */ (list[Math.floor(random() * list.length)]);
  yield 'date,region,product,channel,revenue,delivery_hours\n';
  for (let day = 0; day < DAYS; day++) {
    const date = new Date(Date.UTC(2024, 0, 1 + day)).toISOString().slice(0, 10);
    const seasonality = -Math.cos((2 * Math.PI * day) / 365);
    let lines = '';
    for (const { name, orders: base, growth, season, hours } of REGIONS) {
      for (
        let remainingCount = createPoisson(base * (1 + (growth * day) / DAYS) * (1 + season * seasonality))();
        remainingCount > 0;
        remainingCount--
      ) {
        const [product, price] = pickRandom(PRODUCTS);
        lines += `${date},${name},${product},${pickRandom(CHANNELS)},${(price * getNoise()).toFixed(2)},${(hours * getNoise()).toFixed(1)}\n`;
      }
    }
    yield lines;
  }
}

/**
 * Writes the sample file, unless it exists.
 *
 * @param {string} path
 */
export async function writeSample(path) {
  if (existsSync(path)) return path;
  await pipeline(generateOrders(), createWriteStream(`${path}.partial`));
  await rename(`${path}.partial`, path);
  return path;
}
