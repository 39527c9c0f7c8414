import { statSync, type Stats } from 'node:fs';

/** The `stat` fields that change when a file is written or replaced. */
const FINGERPRINT_FIELDS = ['ino', 'size', 'mtimeMs', 'ctimeMs'] as const;
export type Fingerprint = Pick<Stats, (typeof FINGERPRINT_FIELDS)[number]>;

export function getFingerprint({ ino, size, mtimeMs, ctimeMs }: Fingerprint): Fingerprint {
  return { ino, size, mtimeMs, ctimeMs };
}

/** Returns undefined if `path` is missing or inaccessible. */
export function tryStat(path: string): Stats | undefined {
  try {
    return statSync(path);
  } catch {
    return undefined;
  }
}

export function isSameFingerprint(left: Fingerprint | undefined, right: Fingerprint | undefined): boolean {
  return FINGERPRINT_FIELDS.every((field) => left?.[field] === right?.[field]);
}

/** Returns whether the file changed within the file system's timestamp resolution, so a write may keep its fingerprint. */
export function isRacy({ ctimeMs }: Fingerprint): boolean {
  const tick = ctimeMs % 1000 === 0 ? 2000 : 20;
  return Math.abs(Date.now() - ctimeMs) <= tick;
}
