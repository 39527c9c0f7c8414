import { Observable, map, mergeAll } from 'rxjs';
import { Backpressure } from '../core/backpressure.ts';
import { createPage, type Page } from '../core/page.ts';
import { createSource, describeSource } from '../core/source.ts';
import { forwardErrors } from '../core/subscribe.ts';
import { subscribeToInput } from '../operators/input.ts';
import { copyChanges } from '../tables/changes.ts';
import type { TableOptions } from '../tables/table-options.ts';
import type { InputChannel } from './job-client.ts';

/** Cloning a message blocks the main thread, so a batch has about this many changes at most. */
const MAX_BATCH_CHANGES = 4000;

/** A page of changes, or the offset and the changes of a plain value. Each is applied atomically. */
type FeedEntry = Page<unknown> | readonly [offset: number, changes: unknown];

/**
 * Reads the source of a worker's table on the main thread. `toChange` runs here, and its changes are copied at once.
 * Those that arrive while the worker is busy share a message.
 */
export function createFeedChannel(
  source: Observable<unknown>,
  { toChange }: TableOptions<unknown, unknown>,
): InputChannel {
  const backpressure = new Backpressure(2 * MAX_BATCH_CHANGES);
  const convert = (value: unknown, offset: number): unknown =>
    copyChanges(toChange ? toChange(value) : { upsert: value }, offset, true);
  const countChanges = (entry: FeedEntry): number => ('$page' in entry ? entry.values.length : 1);
  const values = new Observable<FeedEntry>((subscriber) => {
    const emit = (createEntry: () => FeedEntry): void =>
      forwardErrors(subscriber, () => {
        const entry = createEntry();
        backpressure.addBacklog(countChanges(entry));
        subscriber.next(entry);
      });
    subscribeToInput(
      subscriber,
      describeSource(source),
      { paused: backpressure.paused },
      {
        nextValue: (value, offset) => emit(() => [offset, convert(value, offset)]),
        nextPage({ values: records, offsets, lastOffset, progress, behind, connecting, stop }) {
          const convertAll = (): unknown[] =>
            records.map((record, index) => convert(record, offsets[index]!));
          emit(
            () =>
              ({
                $page: true,
                values: convertAll(),
                offsets,
                lastOffset,
                progress,
                behind,
                connecting,
                stop,
              }) as Page<unknown>,
          );
          if (stop) subscriber.complete();
        },
        error: (error) => subscriber.error(error),
      },
    );
  });
  return {
    values,
    takeMessage(queue) {
      let [entryCount, changeCount] = [0, 0];
      while (entryCount < queue.length && changeCount < MAX_BATCH_CHANGES)
        changeCount += countChanges(queue[entryCount++] as FeedEntry);
      const message = queue.splice(0, entryCount);
      backpressure.addBacklog(-changeCount);
      return message;
    },
  };
}

/** Turns the messages of `createFeedChannel` into a source of pages, in the worker. */
export function decodeFeed(messages: Observable<unknown>): Observable<Page<unknown>> {
  const pages = (messages as Observable<FeedEntry[]>).pipe(
    mergeAll(),
    map((entry) => ('$page' in entry ? entry : createPage(entry[0] - 1, [entry[1]]))),
  );
  return createSource({ open: () => pages, replayable: false, seekable: false, pausable: false });
}
