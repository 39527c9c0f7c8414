// Builds and tests docs/angular.md in a project from `ng new`, and uses it in Chromium.
import assert from 'node:assert/strict';
import { existsSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { checkBuiltPage, checkDevelopmentPage, waitForText, waitUntil } from './pages.js';
import {
  createProject,
  installPackage,
  readDocsProject,
  runCommand,
  runWithoutWarnings,
  writeFiles,
} from './projects.js';

const CLI_PACKAGE = '@angular/cli@22';

async function checkDashboard(page, expectedText) {
  await waitForText(page, expectedText);

  await page.getByLabel('Minimum').fill('100');
  await page.getByRole('button', { name: 'Cancel' }).last().click();
  await waitForText(page, 'Minimum\nAsia: 120\nFilter\nOrder 1 Cancel\nOrder 2 Cancel');

  await page.getByLabel('Filter').fill('region == "Eur');
  assert.match(await page.getByRole('alert').innerText(), /Unclosed quote/);
  await page.getByLabel('Filter').fill('region == "Europe"');
  await page.getByLabel('Minimum').fill('0');
  await waitForText(page, 'Minimum\nAsia: 120\nEurope: 90\nFilter\nOrder 2 Cancel');

  await page.getByRole('button', { name: 'Cancel' }).click();
  await waitForText(page, 'Minimum\nAsia: 120\nFilter');

  assert.equal(page.workers().length, 1);
  await page.getByRole('button', { name: 'Close' }).click();
  await waitUntil(() => assert.equal(page.workers().length, 0));
}

/** zone.js replaces `Promise`, and makes the build compile `async` functions to generators. */
async function checkWithZone(directory, checkPage) {
  await runCommand(directory, 'npm', 'install', 'zone.js@0.16');
  await runWithoutWarnings(directory, 'npx ng build --polyfills zone.js');
  await checkBuiltPage(join(directory, 'dist/app/browser'), async (page) => {
    await checkPage(page);
    assert.equal(await page.evaluate('typeof Zone'), 'function');
  });
}

export async function checkAngular(parentDirectory, packageSpecs) {
  const directory = join(parentDirectory, 'app');
  if (!existsSync(directory)) {
    createProject(parentDirectory);
    const args = ['new', 'app', '--defaults', '--skip-git', '--skip-install'];
    await runCommand(parentDirectory, 'npx', '--yes', '--package', CLI_PACKAGE, 'ng', ...args);
    // The generated test expects the generated component.
    rmSync(join(directory, 'src/app/app.spec.ts'));
  }
  const { files, script, expectedText } = readDocsProject('angular');
  writeFiles(directory, files);
  const checkPage = (page) => checkDashboard(page, expectedText);
  for (const [index, packageSpec] of packageSpecs.entries()) {
    await installPackage(directory, packageSpec);
    rmSync(join(directory, '.angular'), { recursive: true, force: true });
    await runWithoutWarnings(directory, script);
    await checkBuiltPage(join(directory, 'dist/app/browser'), checkPage);
    if (index > 0) continue;
    await checkDevelopmentPage(directory, 'ng serve', checkPage);
    await checkWithZone(directory, checkPage);
  }
}
