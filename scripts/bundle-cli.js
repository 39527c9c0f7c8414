// Replaces dist/cli with a bundle of it. Node takes longer to load RxJS and our modules one file at a time than to
// answer a small request. What `tsc` alone writes there runs just the same, only with a slower start.
import { chmodSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { build } from 'esbuild';
import packageJson from '../package.json' with { type: 'json' };

const root = join(import.meta.dirname, '..');
const outdir = join(root, 'dist/cli');

/** @exodus/bytes requires its 330 kB of Chinese, Japanese and Korean tables on first use, so they stay a separate file. */
const copyEncodingTables = {
  name: 'copy-encoding-tables',
  setup: ({ onLoad }) =>
    onLoad({ filter: /multi-byte\.encodings\.json$/ }, ({ path }) => ({
      contents: readFileSync(path),
      loader: 'copy',
    })),
};

const { metafile, outputFiles } = await build({
  absWorkingDir: root,
  entryPoints: ['dist/cli/main.js', 'dist/cli/partition-worker.js'],
  outdir,
  bundle: true,
  splitting: true,
  format: 'esm',
  platform: 'node',
  // Less source compiles sooner. Identifiers are kept for stack traces.
  minifyWhitespace: true,
  minifySyntax: true,
  lineLimit: 200,
  plugins: [copyEncodingTables],
  banner: { js: "const require = process.getBuiltinModule('node:module').createRequire(import.meta.url);" },
  // For Node it names its CommonJS build, of which nothing can be left out.
  alias: {
    rxjs: './node_modules/rxjs/dist/esm/index.js',
    'rxjs/internal': './node_modules/rxjs/dist/esm/internal',
  },
  // Optional, or facing the network and so to be updated without us.
  external: ['hono', '@hono/*', ...Object.keys(packageJson.peerDependenciesMeta)],
  metafile: true,
  write: false,
});

function readLicense(directory) {
  const file = readdirSync(join(root, directory)).find((name) => /^licen[cs]e/i.test(name));
  return `${directory.split('node_modules/').at(-1)}\n\n${readFileSync(join(root, directory, file), 'utf8')}`;
}

const packages = Object.keys(metafile.inputs).flatMap(
  (path) => path.match(/.*node_modules\/(?:@[^/]+\/)?[^/]+/) ?? [],
);
rmSync(outdir, { recursive: true });
mkdirSync(outdir);
for (const { path, contents } of outputFiles) writeFileSync(path, contents);
// npm sets this only when it links the command, and a link outlives a build.
chmodSync(join(outdir, 'main.js'), 0o755);
writeFileSync(join(outdir, 'LICENSES.txt'), [...new Set(packages)].map(readLicense).join('\n\n'));
