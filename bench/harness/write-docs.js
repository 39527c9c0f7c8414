// Writes the results of a full run into the README and docs/performance.md.
import { readFileSync, writeFileSync } from 'node:fs';
import { format, resolveConfig } from 'prettier';
import { OURS } from './cases.js';
import { formatHeadlineRow, formatSummaryRows, formatTableHeader, formatTableRows } from './report.js';

/** Without `peers`, a row shows every peer of its case. */
const HEADLINES = [
  {
    id: '23-table-10000-integer',
    metric: 'batches of 100',
    work: 'A change to a table of 200k rows in 10,000 groups',
  },
  { id: '25-top-ten', metric: 'batches of 100', work: 'A change to the top 10 of that table' },
  { id: '26-brush', metric: 'mean move', work: 'A brush move over 3M rows' },
  {
    id: '02-running',
    work: 'A running group-by of 500k rows',
    peers: ['immer', 'Perspective', 'scan copying a Map'],
  },
  { id: '04-group-by', work: 'A group-by of 1M row objects', peers: ['arquero', 'polars', 'DuckDB'] },
  { id: '05-csv-group', work: 'A group-by of a CSV file of 1M rows' },
  { id: '27-parquet', work: 'A group-by of a Parquet file of 3M rows' },
  { id: '01-chain', work: 'Filter, map and reduce over 2M records' },
  { id: '07-disk-batches', work: '50,000 durable appends to disk' },
];

/** The suites of each section. */
const SECTIONS = {
  'Live tables': ['tables', 'crossfilter'],
  'Operators and requests': ['operators', 'group-by', 'requests'],
  Files: ['files', 'formats', 'ndjson', 'threads', 'watch', 'cli'],
  'Stores and HTTP': ['stores', 'http'],
  'Dashboards and workflows': ['dashboards', 'workflows'],
};

const getSection = ({ file }) =>
  Object.keys(SECTIONS).find((title) => SECTIONS[title].includes(file.replace('.js', '')));

function formatSections(results) {
  const resultsBySection = Map.groupBy(results, ({ benchCase }) => getSection(benchCase) ?? 'Other');
  return [...Object.keys(SECTIONS), 'Other']
    .filter((title) => resultsBySection.has(title))
    .flatMap((title) => [
      `### ${title}\n`,
      ...formatTableHeader(),
      ...resultsBySection
        .get(title)
        .flatMap(({ benchCase, costs }) =>
          (benchCase.isSummarized ? formatSummaryRows : formatTableRows)(benchCase, costs),
        ),
      '',
    ]);
}

function formatHeadlines(results) {
  const rows = HEADLINES.map((headline) => {
    const { benchCase, costs } = results.find(({ benchCase }) => benchCase.id === headline.id);
    return formatHeadlineRow(headline, benchCase, costs);
  });
  return [...formatTableHeader(['Work', OURS, "The peer's cost over ours"]), ...rows];
}

/** Replaces the text between `<!-- name -->` and `<!-- /name -->` for each entry of `blocks`. */
async function replaceBlocks(path, blocks) {
  const page = new URL(`../../${path}`, import.meta.url);
  const text = readFileSync(page, 'utf8').replace(
    /<!-- (\w+) -->[^]*?<!-- \/\1 -->/g,
    (_, name) => `<!-- ${name} -->\n\n${blocks[name].join('\n')}\n\n<!-- /${name} -->`,
  );
  writeFileSync(page, await format(text, { ...(await resolveConfig(page)), parser: 'markdown' }));
}

export async function writeDocs(machine, results) {
  const headlines = formatHeadlines(results);
  await replaceBlocks('README.md', { headlines });
  await replaceBlocks('docs/performance.md', {
    headlines: [machine, '', ...headlines],
    results: formatSections(results),
  });
}
