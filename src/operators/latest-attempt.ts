import { Observable, Subject, Subscription, type OperatorFunction } from 'rxjs';
import { formatValue, TideError } from '../core/errors.ts';
import { functionValidator, stringValidator, checkArgument, checkOptions } from '../core/options.ts';
import { setCursorOffset, type Input, type Page } from '../core/page.ts';
import { createSource, deriveResults, describeSource } from '../core/source.ts';
import { forwardErrors, subscribeWithin } from '../core/subscribe.ts';
import { openPages } from './open-pages.ts';

export interface Attempted {
  readonly producerId?: string | null | undefined;
  readonly attempt?: number | null | undefined;
}

/** The options of `latestAttempt`. */
export interface LatestAttemptOptions {
  /** The producer to follow; other producers' records are dropped. Without it, a second producer is an error. */
  readonly producerId?: string | undefined;
}

function createManyProducersError(first: unknown, second: unknown, offset: number): TideError {
  const formatProducer = (id: unknown): string =>
    id == null ? 'no producer' : `producer ${formatValue(id)}`;
  const message = `latestAttempt follows ${formatProducer(first)}, but the record at offset ${offset} has ${formatProducer(second)}. Name the one to follow with { producerId }.`;
  return new TideError('MANY_PRODUCERS', message, { offset });
}

/**
 * Restarts `operator` whenever the producer's attempt increases, so a retried response replaces the aborted
 * one. Inner bounds restart with each attempt and an inner stop is final, so put overall bounds before this.
 *
 * ```text
 * source                                 -a----b---|       a: 'Hel' in attempt 1, b: 'Hello' in attempt 2
 * latestAttempt(scanRecords(join, ''))   -x----y---(y|)    x: 'Hel', y: 'Hello'
 * ```
 *
 * @param operator The operator to apply to the records of each attempt.
 * @param options `producerId` selects the producer. Default: the producer of the first record.
 * @throws `INVALID_OPTION` for an invalid argument. Without `producerId`, the read fails with `MANY_PRODUCERS`
 *   at the first record of a second producer.
 */
export function latestAttempt<T extends Attempted, Result>(
  operator: OperatorFunction<Input<T>, Result>,
  options: LatestAttemptOptions = {},
): OperatorFunction<Input<T>, Result> {
  checkArgument('latestAttempt', 'operator', operator, functionValidator);
  checkOptions('latestAttempt', options, { producerId: stringValidator });
  const { producerId } = options;

  return (source) => {
    const origin = describeSource(source);
    return deriveResults(origin, (paused) => {
      return new Observable<Result>((subscriber) => {
        let pages: Subject<Page<T>>;
        let inner = Subscription.EMPTY;
        let current: { readonly id: unknown; attempt: number } | undefined;

        function restart(): void {
          inner.unsubscribe();
          const next = (pages = new Subject<Page<T>>());
          const attempt = createSource<Input<T>>({
            ...describeSource(next),
            isForeign: false,
            pausable: origin.pausable,
          });
          inner = subscribeWithin(subscriber, describeSource(operator(attempt)).open({ paused }), {
            next: (result) => subscriber.next(result),
            error: (error: unknown) => subscriber.error(error),
            complete: () => subscriber.complete(),
          });
        }

        function routePage(page: Page<T>): void {
          let values: T[] = [];
          let offsets: number[] = [];
          const flushBefore = (offset: number): void => {
            const cursor = page.cursor && setCursorOffset(page.cursor, offset - 1);
            pages.next({
              $page: true,
              values,
              offsets,
              lastOffset: offset - 1,
              ...(cursor && { cursor }),
              behind: true,
            });
            [values, offsets] = [[], []];
          };
          for (const [index, record] of page.values.entries()) {
            const offset = page.offsets[index]!;
            const [id, attempt] = [record?.producerId ?? undefined, record?.attempt ?? 0];
            if (producerId !== undefined && id !== producerId) continue;
            current ??= { id, attempt };
            if (id !== current.id) {
              flushBefore(offset);
              return subscriber.error(createManyProducersError(current.id, id, offset));
            }
            if (attempt < current.attempt) continue;
            if (attempt > current.attempt) {
              flushBefore(offset);
              current.attempt = attempt;
              restart();
            }
            values.push(record);
            offsets.push(offset);
          }
          pages.next({ ...page, values, offsets });
        }

        restart();
        subscribeWithin(subscriber, openPages<T>(origin, { paused }), {
          next: (page) => forwardErrors(subscriber, () => routePage(page)),
          error: (error: unknown) => pages.error(error),
          complete: () => pages.complete(),
        });
      });
    });
  };
}
