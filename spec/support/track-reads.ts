import { defer, finalize } from 'rxjs';
import { vi } from 'vitest';

/** Returns a function that counts the open reads of a stream, among those that start from now on. */
export function trackReads(store, streamName: string) {
  const read = store.driver.read.bind(store.driver);
  let readCount = 0;
  vi.spyOn(store.driver, 'read').mockImplementation((name, ...args) => {
    if (name !== streamName) return read(name, ...args);
    return defer(() => {
      readCount++;
      return read(name, ...args).pipe(finalize(() => readCount--));
    });
  });
  return () => readCount;
}
