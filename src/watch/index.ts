export type { DerivedFile } from './derived-file.ts';
export { filterToFile, type FilterToFileOptions } from './filter-to-file.ts';
export type { FileEvent } from './notifications.ts';
export { watchDir, watchFile, type WatchDirOptions, type WatchOptions } from './watch.ts';
export { followFile, type FollowFileOptions } from './follow-file.ts';
