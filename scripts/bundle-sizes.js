// Prints the size of each set of imports, minified and gzipped, without RxJS, and fails if one exceeds its limit.
import { basename } from 'node:path';
import { fileURLToPath } from 'node:url';
import { gzipSync } from 'node:zlib';
import { build } from 'esbuild';

/**
 * `names` defaults to the label. `lazyModules` are behind `import()`, and are not counted. List one only if an
 * ordinary use of the imports never loads it.
 */
const BUNDLES = [
  {
    label: 'intermediate and terminal operators',
    names:
      'takeRecords, filterRecords, mapRecords, untilRecord, limitRecords, reduceRecords, scanRecords, collectRecords, countRecords, eachRecord',
    maxKilobytes: 8.6,
  },
  { label: 'csv', maxKilobytes: 39.5 },
  { label: 'processStream', maxKilobytes: 73 },
  { label: 'csv, processStream', maxKilobytes: 99 },
  { label: 'processStream, createTable', maxKilobytes: 91 },
  // Only a pipeline with a string expression in place of a function loads the expression compiler.
  { label: 'remoteStore', maxKilobytes: 31, lazyModules: ['record-expression.js'] },
];

const excludeLazyModules = {
  name: 'exclude-lazy-modules',
  setup: ({ onResolve }) =>
    onResolve({ filter: /./ }, ({ kind }) => (kind === 'dynamic-import' ? { external: true } : undefined)),
};

for (const { label, names = label, maxKilobytes, lazyModules = [] } of BUNDLES) {
  const { outputFiles, metafile } = await build({
    stdin: {
      contents: `export { ${names} } from './dist/index.js';`,
      resolveDir: fileURLToPath(new URL('..', import.meta.url)),
    },
    bundle: true,
    minify: true,
    format: 'esm',
    external: ['rxjs'],
    write: false,
    metafile: true,
    plugins: [excludeLazyModules],
  });
  const kilobytes = gzipSync(outputFiles[0].contents, { level: 9 }).length / 1000;
  console.log(`${label}: ${kilobytes.toFixed(1)} kB, limit ${maxKilobytes} kB`);
  if (kilobytes > maxKilobytes) process.exitCode = 1;

  for (const { kind, path } of Object.values(metafile.outputs)[0].imports) {
    if (kind !== 'dynamic-import' || lazyModules.includes(basename(path))) continue;
    console.error(`${label}: ${path} is behind import() and is not counted, but it is not in lazyModules.`);
    process.exitCode = 1;
  }
}
