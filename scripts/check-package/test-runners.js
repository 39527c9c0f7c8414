// Runs the marble tests of docs/testing.md under Vitest and Jest.
import { join } from 'node:path';
import { createProject, installPackage, readDocsProject, runCommand, writeFiles } from './projects.js';

const DEPENDENCIES = { jest: '30', 'jest-environment-jsdom': '30', rxjs: '7', vitest: '5' };

export async function checkTestRunners(directory, [packageSpec]) {
  createProject(directory, DEPENDENCIES);
  await installPackage(directory, packageSpec);
  for (const name of ['vitest', 'jest']) {
    const { files, script } = readDocsProject(name);
    writeFiles(join(directory, name), files);
    // Both runners exit with an error if they find no test.
    await runCommand(join(directory, name), 'bash', '-ec', script);
  }
}
