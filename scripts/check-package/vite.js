// Builds the React, Vue and Svelte recipes of docs/frameworks.md with Vite, and uses each in Chromium.
import assert from 'node:assert/strict';
import { join } from 'node:path';
import { checkBuiltPage, checkDevelopmentPage, waitForText } from './pages.js';
import {
  copyDataset,
  createProject,
  installPackage,
  readDocsProject,
  runWithoutWarnings,
  writeFiles,
} from './projects.js';

const DEPENDENCIES = {
  '@sveltejs/vite-plugin-svelte': '7',
  '@types/react': '19',
  '@vitejs/plugin-react': '6',
  '@vitejs/plugin-vue': '6',
  fzstd: '0.1',
  hyparquet: '1',
  react: '19',
  'react-dom': '19',
  rxjs: '7',
  svelte: '5',
  typescript: '7',
  vite: '8',
  vue: '3',
};

/** `updatedText` is the page's text once `minimum` is entered. Its counts were computed with DuckDB. */
const APPS = {
  react: {
    pluginImport: `import plugin from '@vitejs/plugin-react';`,
    entryScript: `
      import { createElement, StrictMode } from 'react';
      import { createRoot } from 'react-dom/client';
      import App from './App.tsx';
      createRoot(document.querySelector('#app')).render(createElement(StrictMode, null, createElement(App)));`,
    dataset: 'flights-3m.parquet',
    minimum: '120',
    updatedText: 'Minimum\nORD: 3745\nDFW: 2378',
  },
  vue: {
    pluginImport: `import plugin from '@vitejs/plugin-vue';`,
    entryScript: `
      import { createApp } from 'vue';
      import App from './App.vue';
      createApp(App).mount('#app');`,
    dataset: 'seattle-weather.csv',
    minimum: '6',
    updatedText: 'Minimum\n80 days',
  },
  svelte: {
    pluginImport: `import { svelte as plugin } from '@sveltejs/vite-plugin-svelte';`,
    entryScript: `
      import { mount } from 'svelte';
      import App from './App.svelte';
      mount(App, { target: document.querySelector('#app') });`,
    dataset: 'seattle-weather.csv',
    minimum: '6',
    updatedText: 'Minimum\n80 days',
  },
};

/** The options of a browser project: Node's types are absent, and the package's declarations are checked too. */
const TYPE_CHECK_COMMAND =
  'npx tsc --noEmit --strict --jsx react-jsx --module preserve --target es2023 --types "" src/App.tsx';

/** Writes the app's files, and returns the function that checks its page. */
function writeApp(directory, name) {
  const { pluginImport, entryScript, dataset, minimum, updatedText } = APPS[name];
  const { files, expectedText } = readDocsProject(name);
  writeFiles(directory, {
    ...files,
    'index.html':
      '<!doctype html><link rel="icon" href="data:,"><div id="app"></div><script type="module" src="/src/main.js"></script>',
    'src/main.js': entryScript,
    'vite.config.js': `${pluginImport}\nexport default { plugins: [plugin()] };`,
  });
  copyDataset(dataset, join(directory, 'public'));
  return async (page) => {
    await waitForText(page, expectedText);
    await page.getByLabel('Minimum').fill(minimum);
    await waitForText(page, updatedText);

    await page.route(`**/${dataset}`, (route) => route.fulfill({ body: 'date,wind\n"unclosed' }));
    await page.reload();
    assert.match(await page.getByRole('alert').innerText(), /Parquet|quote/);
  };
}

export async function checkVite(directory, packageSpecs) {
  createProject(directory, DEPENDENCIES);
  for (const [index, packageSpec] of packageSpecs.entries()) {
    await installPackage(directory, packageSpec);
    for (const name of Object.keys(APPS)) {
      const appDirectory = join(directory, name);
      const checkPage = writeApp(appDirectory, name);
      await runWithoutWarnings(appDirectory, 'npx vite build');
      await checkBuiltPage(join(appDirectory, 'dist'), checkPage);
      if (index === 0) await checkDevelopmentPage(appDirectory, 'vite --force', checkPage);
    }
    await runWithoutWarnings(join(directory, 'react'), TYPE_CHECK_COMMAND);
  }
}
