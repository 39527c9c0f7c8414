import { resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { checkArgument, type Validator } from '../options.ts';

export const pathValidator: Validator = [
  'a path or a file: URL',
  (value) =>
    value instanceof URL ? value.protocol === 'file:' : typeof value === 'string' && /^[^\0]+$/.test(value),
];

/** Validates `path` and makes it absolute, so that a later change of the working directory has no effect. */
export function resolvePath(functionName: string, name: string, path: string | URL): string {
  checkArgument(functionName, name, path, pathValidator);
  return resolve(path instanceof URL ? fileURLToPath(path) : path);
}
