import { closeSync, existsSync, mkdirSync, openSync, renameSync, writeSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { randomLcg } from 'd3-random';

const REGIONS = ['CA', 'NY', 'TX', 'WA', 'FL', 'IL', 'OH', 'GA'];

/** Seeded rows of five fields, with `keys` different products. */
export function* sales(count, keys = 50) {
  const random = randomLcg(0.42);
  const products = Array.from({ length: keys }, (_, index) => `product-${index}`);
  for (let id = 0; id < count; id++) {
    yield {
      id,
      product: products[Math.floor(random() * keys)],
      region: REGIONS[Math.floor(random() * REGIONS.length)],
      price: Math.round(random() * 50_000) / 100,
      qty: 1 + Math.floor(random() * 9),
    };
  }
}

export function* csvLines(rows) {
  let first = true;
  for (const row of rows) {
    if (first) yield Object.keys(row).join(',');
    first = false;
    yield Object.values(row).join(',');
  }
}

/** The path of an input file, which is written from `lines()` the first time that it is asked for. */
export function inputFile(name, lines) {
  const directory = new URL('../../.cache/bench/', import.meta.url);
  const path = fileURLToPath(new URL(name, directory));
  if (existsSync(path)) return path;
  mkdirSync(directory, { recursive: true });
  const file = openSync(`${path}.partial`, 'w');
  let text = '';
  for (const line of lines()) {
    text += `${line}\n`;
    if (text.length < 1 << 20) continue;
    writeSync(file, text);
    text = '';
  }
  writeSync(file, text);
  closeSync(file);
  renameSync(`${path}.partial`, path);
  return path;
}

export const salesCsv = (count, keys = 50) =>
  inputFile(`sales-${count}-${keys}.csv`, () => csvLines(sales(count, keys)));
