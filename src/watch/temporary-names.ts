import { basename, dirname, extname, join } from 'node:path';

/** `x~`, `.x.Ab3dE9` (rsync), `x.1234567890`, and `x.part`, `x.tmp-2` or `x___jb_tmp___`. */
const TEMPORARY_NAME =
  /~$|^\..+\.[a-z\d]{6}$|\.\d{6,}$|\.(?:new|part)$|\.(?:tmp|temp|partial|crdownload)(?![a-z])|___jb_tmp___$/i;

/** Returns whether the file name in `path` is typical of the temporary file of an atomic save. */
export function isTemporaryPath(path: string): boolean {
  return TEMPORARY_NAME.test(basename(path));
}

/** Returns the possible rename targets: each prefix of the name that ends at a separator, with and without a leading dot. */
export function getTargetPaths(temporaryPath: string): string[] {
  const name = basename(temporaryPath);
  return [...name.matchAll(/(?<=[^.])[._~-]/g)]
    .map(({ index }) => name.slice(0, index))
    .flatMap((prefix) => (/^\.[^.]/.test(prefix) ? [prefix, prefix.slice(1)] : [prefix]))
    .map((target) => join(dirname(temporaryPath), target));
}

/** Returns `data.tmp` for `data.csv`: the only temporary name that does not contain the target's name. */
export function withTmpExtension(path: string): string {
  return `${path.slice(0, path.length - extname(path).length)}.tmp`;
}
