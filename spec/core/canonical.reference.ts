import { readdirSync, readFileSync } from 'node:fs';
import { expect, it } from 'vitest';
import { canonicalJson } from '../../src/core/canonical.ts';

const directory = new URL('../../../shared/data/rfc8785/', import.meta.url);
const read = (path) => readFileSync(new URL(path, directory), 'utf8');

it.each(readdirSync(new URL('input', directory)))('returns the RFC 8785 form of %s', (name) => {
  expect(canonicalJson(JSON.parse(read(`input/${name}`)))).toBe(read(`output/${name}`));
});
