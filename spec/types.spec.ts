import { spawnSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { expect, it } from 'vitest';

const path = (to) => fileURLToPath(new URL(to, import.meta.url));

it('reports a misspelled field or key at its location, with the valid names', () => {
  const { stdout } = spawnSync(path('../node_modules/.bin/tsc'), ['-p', path('types/errors')], {
    encoding: 'utf8',
  });
  expect(
    stdout
      .trim()
      .replaceAll(/^.*misspelled\.ts|error TS\d+: /gm, '')
      .split('\n'),
  ).toEqual([
    `(6,38): Type '"regoin"' is not assignable to type '"price" | "region" | "seller"'. Did you mean '"region"'?`,
    `(7,65): Type '"prise"' is not assignable to type '"price" | "region" | "seller"'. Did you mean '"price"'?`,
    expect.stringMatching(/^\(8,42\): Type '"seller.nmae"' .* Did you mean '"seller.name"'\?$/),
    `(9,53): Type 'number' is not assignable to type '"Unknown key: limt"'.`,
  ]);
});

it('infers what the files of spec/types expect, from the built declarations', () => {
  const { stdout, stderr, status } = spawnSync(path('../node_modules/.bin/tsc'), ['-p', path('types')], {
    encoding: 'utf8',
  });
  expect(stdout + stderr).toBe('');
  expect(status).toBe(0);
});
