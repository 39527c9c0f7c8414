/** Neither a namespace nor a stream name can contain it, so the keys of different namespaces never collide. */
const SEPARATOR = '\0';

/** Returns the prefix of the backend keys of the namespace at `path`. */
export function getKeyPrefix(path: string): string {
  return path + SEPARATOR;
}

export function parseKey(key: string): { readonly path: string; readonly name: string } {
  const [path, name] = key.split(SEPARATOR) as [string, string];
  return { path, name };
}
