// The process of one contender: it sends its best metrics and its answer to the parent.
import { loadCases } from './cases.js';

const [file, id, name] = process.argv.slice(2);
const {
  clock,
  contenders,
  runs = 5,
  warmups = 1,
  timeBudget = 2500,
} = (await loadCases(file)).find((each) => each.id === id);
const { run, before, close, answer = (result) => result } = await contenders[name]();

function now() {
  if (clock !== 'cpu') return performance.now();
  const { user, system } = process.cpuUsage();
  return (user + system) / 1000;
}

const startTime = performance.now();
const best = {};
let result;
for (
  let round = -warmups;
  round < runs && (round <= 0 || performance.now() - startTime < timeBudget);
  round++
) {
  await before?.();
  const start = now();
  result = await run();
  const metrics = clock === 'own' ? result.metrics : { time: now() - start };
  if (round < 0) continue;
  for (const [metric, cost] of Object.entries(metrics))
    best[metric] = Math.min(best[metric] ?? Infinity, cost);
}
const message = { metrics: best, answer: await answer(clock === 'own' ? result.answer : result) };
await close?.();
process.send(message, () => process.exit());
