/** Errors of watched and derived files. */
export const WATCH_CODES = {
  WATCH_FAILED: 'A path is of the wrong type for its watcher, or the system has no watches left.',
  WATCH_UNREADABLE: 'A watched file or directory cannot be read. The watch continues.',
  OUTPUT_EXISTS:
    'The name of a derived file is taken by its source, or by a file that rx-tide did not create.',
  WRITE_FAILED: 'A derived file or a cache entry could not be written. `cause` is the system error.',
} as const;
