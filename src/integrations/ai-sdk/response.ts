import { createUIMessageStreamResponse, type UIMessageChunk } from 'ai';
import {
  catchError,
  concatMap,
  timeout,
  TimeoutError,
  type Observable,
  type Subscription,
  takeUntil,
} from 'rxjs';
import { formatValue, hasErrorCode, TideError } from '../../core/errors.ts';
import { abortSignalValidator, checkOptions, durationValidator } from '../../core/options.ts';
import { fromAbortSignal } from '../../core/signal.ts';
import { MAX_TIMER_MS } from '../../core/timer.ts';
import type { Stream } from '../../stores/index.ts';
import { AttemptFilter } from './attempt-filter.ts';

const KEEP_ALIVE_MS = 15_000;

/** The options of `createAnswerResponse`. */
export interface AnswerResponseOptions {
  /** The request's signal. Aborting it ends the read, as canceling the response's body does. */
  readonly signal?: AbortSignal | undefined;
  /** Additional headers of the response. */
  readonly headers?: HeadersInit | undefined;
  /** The client gets an error when no writer has been alive for this many milliseconds. Default: 30,000. */
  readonly writerTimeout?: number | undefined;
}

function readChunks(stream: Stream, writerTimeout: number): Observable<UIMessageChunk> {
  const filter = new AttemptFilter();
  const flush = (): UIMessageChunk[] => {
    const chunks = filter.flush();
    if (chunks) return chunks;
    const message = `Stream ${formatValue(stream.name)} has a new attempt that replaces several steps. The response was cut so that its client resumes.`;
    throw new TideError('PRODUCER_FENCED', message, { stream: stream.name });
  };
  const endWithError = (errorText: string): UIMessageChunk[] => [...flush(), { type: 'error', errorText }];
  return stream.read().pipe(
    timeout({ each: Math.min(writerTimeout, MAX_TIMER_MS) }),
    concatMap(({ values, behind }) => {
      for (const record of values) filter.add(record);
      // A later page of the backlog can begin a new attempt.
      return behind ? [] : flush();
    }),
    catchError((error: unknown) => {
      if (error instanceof TimeoutError) return endWithError('The answer was interrupted.');
      if (hasErrorCode(error, 'STREAM_ABORTED'))
        return endWithError(String((error as TideError).details.reason));
      throw error;
    }),
  );
}

/**
 * Returns the response that `useChat` expects, for both its send request and its resume request. It replays the
 * answer from its start and then follows it, on any server that has the store.
 * @param stream The answer's stream, which may not exist yet. Undefined gives status 204: there is nothing to resume.
 * @param options The request's signal, additional headers and the writer's timeout.
 */
export function createAnswerResponse(
  stream: Stream | undefined,
  options: AnswerResponseOptions = {},
): Response {
  checkOptions('createAnswerResponse', options, {
    signal: abortSignalValidator,
    headers: ['headers', (value) => typeof value === 'object'],
    writerTimeout: durationValidator,
  });
  const { signal, headers = {}, writerTimeout = 30_000 } = options;
  if (!stream) return new Response(null, { status: 204, headers });
  let subscription: Subscription;
  const chunks = new ReadableStream<UIMessageChunk>({
    start(controller) {
      subscription = readChunks(stream, writerTimeout)
        .pipe(takeUntil(fromAbortSignal(signal)))
        .subscribe({
          next: (chunk) => controller.enqueue(chunk),
          error: (error: unknown) => controller.error(error),
          complete: () => controller.close(),
        });
    },
    cancel: () => subscription.unsubscribe(),
  });
  return createUIMessageStreamResponse({ stream: chunks, headers, keepAliveMs: KEEP_ALIVE_MS });
}
