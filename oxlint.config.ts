import { defineConfig, type OxlintOverride } from 'oxlint';

/** The directories of `src`, lowest first. A directory imports only from those before it. */
const LAYERS = [
  'core',
  'operators',
  'components',
  'sources',
  'plan',
  'engine',
  'requests',
  'threads',
  'tables',
  'stores',
  'caches',
  'watch',
  'http',
  'worker',
  'integrations',
  'cli',
  'testing',
];

/** The only modules that may use Node.js APIs. */
const NODE_ONLY_PATHS = [
  'core/node/**',
  'sources/node/**',
  'stores/backends/sqlite/**',
  'stores/backends/redis/**',
  'stores/backends/postgres/**',
  'caches/disk-cache.ts',
  'threads/**',
  'watch/**',
  'http/client/transports/node.ts',
  'integrations/temporal/worker/**',
  'cli/**',
];

const NODE_ENTRY_POINTS = ['node.ts', 'redis.ts', 'postgres.ts', 'temporal.ts'];

const toSourcePath = (path: string) => `src/${path}`;

const nodeOnlyImports = {
  group: NODE_ONLY_PATHS.flatMap((path) => [`**/${path}`, `./${path.replace(/^[^/]+\//, '')}`]).filter(
    (pattern) => pattern !== './**',
  ),
  message: 'A module that runs in browsers must not import a Node-only module.',
};

function restrictImports(files: string[], layer: string | undefined, isNodeOnly: boolean): OxlintOverride {
  const higherLayers = layer ? LAYERS.slice(LAYERS.indexOf(layer) + 1) : [];
  const upwardImports = {
    regex: `^(\\.\\./)+(${higherLayers.join('|')})/`,
    message: `src/${layer} may import only from lower layers: see docs/architecture.md.`,
  };
  const patterns = [
    ...(higherLayers.length > 0 ? [upwardImports] : []),
    ...(isNodeOnly ? [] : [nodeOnlyImports]),
  ];
  return { files: files.map(toSourcePath), rules: { 'no-restricted-imports': ['error', { patterns }] } };
}

export default defineConfig({
  plugins: ['typescript', 'import', 'unicorn', 'oxc'],
  categories: { correctness: 'error' },
  ignorePatterns: ['dist', '**/fixtures/**'],
  rules: {
    'no-eval': 'error',
    'no-new-func': 'error',
    eqeqeq: ['error', 'always', { null: 'ignore' }],
    'import/no-cycle': ['error', { ignoreTypes: false }],
    // `fc.assert` returns a promise, so a property that is not awaited cannot fail.
    'typescript/no-floating-promises': 'error',
    'unicorn/no-new-array': 'off',
  },
  overrides: [
    {
      files: ['src/**'],
      rules: {
        'typescript/no-explicit-any': 'error',
        'typescript/explicit-module-boundary-types': 'error',
        'import/no-nodejs-modules': 'error',
        'no-restricted-globals': ['error', 'Buffer', 'process', 'setImmediate', 'require', '__dirname'],
      },
    },
    {
      files: NODE_ONLY_PATHS.map(toSourcePath),
      rules: { 'import/no-nodejs-modules': 'off', 'no-restricted-globals': 'off' },
    },
    restrictImports(['*.ts'], undefined, false),
    restrictImports(NODE_ENTRY_POINTS, undefined, true),
    ...LAYERS.map((layer) => restrictImports([`${layer}/**`], layer, false)),
    ...NODE_ONLY_PATHS.map((path) => restrictImports([path], path.split('/')[0], true)),
  ],
});
