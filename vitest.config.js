import { globSync, readFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { defineConfig } from 'vitest/config';

const root = import.meta.dirname;

/** Node runs the TypeScript itself. Vite's module runner would turn each use of an import into a getter call. */
export const sharedOptions = {
  testTimeout: 60_000,
  hookTimeout: 300_000,
  setupFiles: ['spec/support/seed.ts'],
  execArgv: ['--import', import.meta.resolve('./spec/support/resolve-source.js')],
  experimental: { viteModuleRunner: false, nodeLoader: false },
  tags: [
    { name: 'service', description: 'Needs Redis, PostgreSQL or another installed program.' },
    { name: 'slow', description: 'Takes more than about a second.' },
  ],
};

/** Specs that measure the heap, start threads or wait in real time, and need a process of their own. */
const ISOLATED_PATH = /^spec\/(load|threads|watch)\/|\/(leaks|conformance-\w+)\.spec\.ts$/;
/** The imports and helpers through which a spec starts a service, a browser, the built CLI or another process. */
const EXTERNAL_DEPENDENCY =
  /support\/(browser|cli|nginx|page|postgres|programs|redis|temporal)\.|node:child_process|child-process\.ts|\b(runScript|spawnServer|startServer)\b/;
/** The helpers through which a spec asserts an upper bound on real time, which another spec's load could break. */
const TIME_ASSERTION = /\b(measureDuration|useDashboard)\b/;

function getProjectName(path) {
  const code = readFileSync(join(root, path), 'utf8');
  if (TIME_ASSERTION.test(code)) return 'timed';
  return ISOLATED_PATH.test(path) || EXTERNAL_DEPENDENCY.test(code) ? 'integration' : 'unit';
}

const pathsByProject = Object.groupBy(globSync('spec/**/*.spec.ts', { cwd: root }), getProjectName);
const createProject = (name, options) => ({
  test: { ...sharedOptions, name, include: pathsByProject[name], ...options },
});

export default defineConfig({
  test: {
    maxWorkers: Math.max(2, availableParallelism() - 1),
    projects: [
      createProject('unit', { isolate: false }),
      createProject('integration'),
      createProject('timed', { fileParallelism: false, sequence: { groupOrder: 1 } }),
    ],
  },
});
