// Writes docs/reference.md and docs/errors.md from the manifest, and docs/api.md and docs/api/ from the declarations in
// src. It fails if a public name has no doc comment. With --check it writes nothing, and fails if a page is stale.
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { format, resolveConfig } from 'prettier';
import packageJson from '../package.json' with { type: 'json' };
import { manifest } from '../src/requests/manifest.ts';
import { readDeclarations } from './api-reference/declarations.js';
import { findUndocumentedNames, formatApiPages } from './api-reference/pages.js';

const root = join(import.meta.dirname, '..');
const { componentsSchemas: schemas, errorCodes } = manifest();
const NOTICE = '<!-- Written by scripts/reference.js. Change the source, then run `npm run docs`. -->';

const code = (text) => `\`${text}\``;

function table(head, rows) {
  const line = (cells) => `| ${cells.map((cell) => String(cell).replaceAll('|', '\\|')).join(' | ')} |`;
  return [head, head.map(() => '---'), ...rows].map(line).join('\n');
}

function formatParameters({ parameters: { properties, required } }) {
  const describe = ([name, { default: fallback, enum: choices }]) =>
    code(required.includes(name) ? name : fallback === undefined ? `${name}?` : `${name} = ${fallback}`) +
    (choices ? ` (${choices.join(', ')})` : '');
  return Object.entries(properties).map(describe).join(', ');
}

/** `columns` are those that this kind of operator has beside its name, parameters and summary. */
function section(title, intro, operators, columns = {}) {
  const rows = Object.entries(operators).map(([name, schema]) => [
    code(name),
    formatParameters(schema),
    ...Object.values(columns).map((formatCell) => formatCell(schema)),
    schema.summary,
  ]);
  return `## ${title}\n\n${intro}\n\n${table(['Name', 'Parameters', ...Object.keys(columns), 'Returns'], rows)}`;
}

const Class = ({ mergeability }) => mergeability;

const reference = [
  '# Request operators',
  NOTICE,
  'A [request](requests.md) names an operator as `{ op, ...parameters }`. `name?` is optional, and `name = 4` has that default. [`manifest()`](composing.md#manifest) returns all of this as JSON Schema.',
  section('Filters', 'In `filters`. A row must pass them all.', schemas.filters),
  section(
    'Attributes',
    'In `attributes`. Each adds a derived column to the filtered rows.',
    schemas.attributes,
    {
      Scans: ({ passes, buffers }) => (buffers ? `${passes}, buffered` : passes),
    },
  ),
  section(
    'Groupers',
    'In `groupBy`. Each computes a group key. Its column is named by `as`, or else by `field`.',
    schemas.groupers,
    {
      Class,
    },
  ),
  section(
    'Aggregators',
    'In `aggregate`. The [mergeability class](requests.md#mergeability) determines what can be emitted before the end. The statistics are in `components`, beside `value`.',
    schemas.aggregators,
    {
      Class,
      Retraction: ({ retraction }) => retraction,
      Statistics: ({ keys }) => keys.slice(1).map(code).join(', '),
    },
  ),
  section(
    'Overlays',
    'In `overlays`. Each is a window function, whose `field` is a column of the result.',
    schemas.overlays,
  ),
  section(
    'Overlays of a composition',
    'In the `overlays` of [`compose`](composing.md#compose). `slot` and `reference` are indexes into `requests`.',
    schemas.compositionOverlays,
  ),
  section(
    'Distributions',
    'In the `fields` of [`synth`](composing.md#synth), as `{ distribution, ...parameters }`.',
    schemas.distributions,
  ),
];

const errors = [
  '# Errors',
  NOTICE,
  "A failure of rx-tide is a `TideError`. Its `code` and `details` are stable, so branch on those: `error instanceof TideError && error.code === 'INVALID_VALUE'`. Its `message` may change between releases. `toJSON()` and `TideError.fromJSON(data)` serialize one across a worker boundary or a network. A failure is never a [stop](stops.md).",
  table(
    ['Code', 'Meaning'],
    Object.keys(errorCodes)
      .sort()
      .map((name) => [code(name), errorCodes[name]]),
  ),
];

const entryFiles = Object.fromEntries(
  Object.entries(packageJson.exports)
    .filter(([, file]) => file.endsWith('.js'))
    .map(([path, file]) => [
      packageJson.name + path.slice(1),
      file.replace(/^\.\/dist(.*)\.js$/, 'src$1.ts'),
    ]),
);
const declarations = readDeclarations(root, entryFiles);
const pages = { reference, errors, ...formatApiPages(declarations, Object.keys(entryFiles), NOTICE) };
const problems = findUndocumentedNames(declarations).map((name) => `${name} has no doc comment.`);

for (const [name, parts] of Object.entries(pages)) {
  const filepath = join(root, 'docs', `${name}.md`);
  const text = await format(parts.join('\n\n'), { ...(await resolveConfig(filepath)), filepath });
  if (!process.argv.includes('--check')) writeFileSync(filepath, text);
  else if (!existsSync(filepath) || readFileSync(filepath, 'utf8') !== text)
    problems.push(`docs/${name}.md is stale. Run: npm run docs`);
}
if (problems.length > 0) {
  console.error(problems.join('\n'));
  process.exitCode = 1;
}
