// Creates the temporary projects, and runs commands in them.
import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { copyFileSync, globSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { parseBlocks } from '../../spec/docs/blocks.ts';

export const ROOT_DIRECTORY = join(import.meta.dirname, '../..');

export const ENVIRONMENT = {
  ...process.env,
  NO_COLOR: '1',
  NG_CLI_ANALYTICS: 'false',
  npm_config_audit: 'false',
  npm_config_fund: 'false',
  npm_config_loglevel: 'error',
  npm_config_prefer_offline: 'true',
};

const execute = (cwd, command, args) =>
  promisify(execFile)(command, args, { cwd, env: ENVIRONMENT, timeout: 900_000 });

/** Returns the command's standard output. It rejects if the exit code is not 0. */
export async function runCommand(cwd, command, ...args) {
  return (await execute(cwd, command, args)).stdout;
}

export function assertNoWarnings(output) {
  assert.doesNotMatch(output, /\bwarn(ing)?\b|\berror\b|\(!\)|externalized/i);
}

/** Runs a shell script, which must print no warning. */
export async function runWithoutWarnings(cwd, script) {
  const { stdout, stderr } = await execute(cwd, 'bash', ['-ec', script]);
  assertNoWarnings(stdout + stderr);
}

export function writeFiles(directory, contentByPath) {
  for (const [path, content] of Object.entries(contentByPath)) {
    mkdirSync(dirname(join(directory, path)), { recursive: true });
    writeFileSync(join(directory, path), content);
  }
}

export function copyDataset(name, directory) {
  mkdirSync(directory, { recursive: true });
  copyFileSync(join(ROOT_DIRECTORY, 'node_modules/vega-datasets/data', name), join(directory, name));
}

export function createProject(directory, dependencies = {}) {
  writeFiles(directory, { 'package.json': JSON.stringify({ private: true, type: 'module', dependencies }) });
}

/** Installs the project's dependencies, and rx-tide from `packageSpec` in place of any earlier copy. */
export async function installPackage(directory, packageSpec) {
  for (const path of ['node_modules/rx-tide', 'package-lock.json'])
    rmSync(join(directory, path), { recursive: true, force: true });
  await runCommand(directory, 'npm', 'install', `rx-tide@${packageSpec}`);
}

/** Returns the files, the shell script and the expected page text of the docs' `project=NAME` fences. */
export function readDocsProject(name) {
  const blocks = globSync(join(ROOT_DIRECTORY, 'docs/*.md'))
    .flatMap((path) => parseBlocks(readFileSync(path, 'utf8')))
    .filter(({ projects }) => projects?.includes(name));
  assert.notEqual(blocks.length, 0, `The docs have no fence with project=${name}.`);
  const getCode = (language) =>
    blocks
      .filter((block) => block.language === language)
      .map(({ code }) => code)
      .join('');
  return {
    files: Object.fromEntries(blocks.filter(({ path }) => path).map(({ path, code }) => [path, code])),
    script: getCode('sh'),
    expectedText: getCode('output').trim(),
  };
}
