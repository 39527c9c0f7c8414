// Formats measurements as Markdown table rows.
import { availableParallelism, cpus } from 'node:os';
import { OURS } from './cases.js';

const formatNumber = (number) =>
  Number(number.toPrecision(3)).toLocaleString('en-US', { maximumFractionDigits: 6 });
const formatRow = (cells) => `| ${cells.join(' | ')} |`;
const formatStatus = (isMet) => (isMet ? 'met' : '**missed**');
const isMissed = ({ ratio, target }) => ratio < target;

export function describeMachine() {
  const day = new Date().toISOString().slice(0, 10);
  return `Measured on ${day} with Node ${process.versions.node}, on ${availableParallelism()} cores of ${cpus()[0].model.trim()}.`;
}

export function formatTableHeader(names = ['Case', 'Work', OURS, 'Peer', 'Its cost', 'Ratio', 'Target']) {
  return [formatRow(names), formatRow(names.map(() => '---'))];
}

const getUnit = ({ clock, units }, metric) => units?.[metric] ?? (clock === 'cpu' ? 'ms CPU' : 'ms');

/** Returns each peer's cost for `metric`, the ratio of that cost to ours, and the target of that ratio. */
function comparePeers({ targets = {} }, { [OURS]: ours, ...peers }, metric) {
  return Object.entries(peers)
    .filter(([, metrics]) => metric in metrics)
    .map(([peer, metrics]) => ({
      peer,
      cost: metrics[metric],
      ratio: metrics[metric] / ours[metric],
      target: typeof targets[peer] === 'object' ? targets[peer][metric] : targets[peer],
    }));
}

/** Returns a row for each of `metrics` and each peer. */
export function formatTableRows(benchCase, costs, metrics = Object.keys(costs[OURS])) {
  const { id, title, clock, maxima = {} } = benchCase;
  return metrics.flatMap((metric) => {
    const [cost, unit, maximum] = [costs[OURS][metric], getUnit(benchCase, metric), maxima[metric]];
    const leadingCells = [
      id,
      clock === 'own' ? `${title}: ${metric}` : title,
      `${formatNumber(cost)} ${unit}`,
    ];
    const status =
      maximum === undefined ? '' : `at most ${maximum} ${unit}, ${formatStatus(cost <= maximum)}`;
    const comparisons = comparePeers(benchCase, costs, metric);
    if (comparisons.length === 0) return [formatRow([...leadingCells, '', '', '', status])];
    return comparisons.map((comparison, index) =>
      formatRow([
        ...(index === 0 ? leadingCells : ['', '', '']),
        comparison.peer,
        `${formatNumber(comparison.cost)} ${unit}`,
        `${formatNumber(comparison.ratio)}x`,
        comparison.target === undefined
          ? status
          : `${comparison.target}x ${formatStatus(!isMissed(comparison))}`,
      ]),
    );
  });
}

/** For a case with one peer and many metrics: returns a row with the range of the ratios, then a row for each miss. */
export function formatSummaryRows(benchCase, costs) {
  const comparisons = Object.keys(costs[OURS])
    .map((metric) => ({ metric, ...comparePeers(benchCase, costs, metric)[0] }))
    .sort((left, right) => left.ratio - right.ratio);
  const [lowest, median, highest] = [0, comparisons.length >> 1, -1].map((index) => comparisons.at(index));
  const misses = comparisons.filter(isMissed).map(({ metric }) => metric);
  const summary = formatRow([
    benchCase.id,
    `${benchCase.title}: ${comparisons.length} operators, from ${formatNumber(lowest.ratio)}x (${lowest.metric}) to ${formatNumber(highest.ratio)}x (${highest.metric})`,
    '',
    median.peer,
    '',
    `median ${formatNumber(median.ratio)}x`,
    `${median.target}x met by ${comparisons.length - misses.length}`,
  ]);
  return [summary, ...formatTableRows(benchCase, costs, misses)];
}

/** Returns one row with our cost for `metric`, and the ratio of each of `peers` to it. */
export function formatHeadlineRow({ work, metric = 'time', peers }, benchCase, costs) {
  const ratios = comparePeers(benchCase, costs, metric)
    .filter(({ peer }) => peers?.includes(peer) ?? true)
    .map(
      (comparison) =>
        `${formatNumber(comparison.ratio)}x ${comparison.peer}${isMissed(comparison) ? ` (${comparison.target}x **missed**)` : ''}`,
    );
  return formatRow([
    work,
    `${formatNumber(costs[OURS][metric])} ${getUnit(benchCase, metric)}`,
    ratios.join('; '),
  ]);
}
