import { spawnSync } from 'node:child_process';
import { existsSync, globSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { findUndocumentedNames } from '../scripts/api-reference/pages.js';

const root = join(import.meta.dirname, '..');
const readPage = (path) => readFileSync(join(root, path), 'utf8').replace(/^```[^]*?^```$/gm, '');
const listHeadings = (text) => [...text.matchAll(/^#+ (.*)/gm)].map(([, heading]) => heading);
const entryPoints = Object.keys(JSON.parse(readPage('package.json')).exports)
  .filter((path) => !path.endsWith('.json'))
  .map((path) => `rx-tide${path.slice(1)}`);

it('has current generated pages, and a doc comment on every public name', { timeout: 120_000 }, () => {
  const result = spawnSync(process.execPath, ['scripts/reference.js', '--check'], {
    cwd: root,
    encoding: 'utf8',
  });
  expect(result).toMatchObject({ stderr: '', status: 0 });
});

it('reports an exported name or method without a doc comment, and no unexported one', () => {
  const signatures = [{ comment: { text: '' } }];
  const members = [
    { name: 'read', isMethod: true, signatures },
    { name: 'size', isMethod: false, signatures },
  ];
  expect(
    findUndocumentedNames([
      { name: 'Public', file: 'a.ts', entryPoints: ['rx-tide'], signatures, members },
      { name: 'Private', file: 'a.ts', entryPoints: [], signatures, members },
    ]),
  ).toEqual(['Public in a.ts', 'Public.read in a.ts']);
});

it.each(entryPoints)('documents every value that %s exports at run time', async (entryPoint) => {
  const headings = listHeadings(readPage(`docs/api/${entryPoint.split('/').at(-1)}.md`));
  const module = await import(join(root, 'dist', `${entryPoint.split('/')[1] ?? 'index'}.js`));
  expect(Object.keys(module).filter((name) => !headings.includes(name))).toEqual([]);
});

/** Returns the anchors that GitHub assigns to the headings of a page. It numbers the repeated ones. */
function listAnchors(page) {
  const slugs = listHeadings(readPage(page)).map((heading) =>
    heading
      .replace(/]\(.*?\)/g, '')
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );
  return Object.values(Object.groupBy(slugs, (slug) => slug)).flatMap((group) =>
    group.map((slug, index) => (index === 0 ? slug : `${slug}-${index}`)),
  );
}

it('links only to files and headings that exist', () => {
  const anchors = new Map();
  const brokenLinks = globSync(['*.md', 'docs/**/*.md'], { cwd: root }).flatMap((page) =>
    [...readPage(page).matchAll(/]\((?!https?:)([^\s)#]*)(?:#([^)]*))?\)/g)]
      .filter(([, path, anchor]) => {
        const target = path ? join(page, '..', path) : page;
        if (!existsSync(join(root, target))) return true;
        return anchor !== undefined && !anchors.getOrInsertComputed(target, listAnchors).includes(anchor);
      })
      .map(([link]) => `${page}: ${link}`),
  );
  expect(brokenLinks).toEqual([]);
});
