import type { UIMessageChunk } from 'ai';
import { hasErrorCode, TideError } from '../../core/errors.ts';
import {
  abortSignalValidator,
  booleanValidator,
  checkArgument,
  checkOptions,
  functionValidator,
} from '../../core/options.ts';
import { nonNegativeIntegerValidator } from '../../stores/checks.ts';
import type { Stream } from '../../stores/index.ts';

/** The `kind` of the records that show that the writer is alive. Every other record is a UI message chunk. */
export const HEARTBEAT_KIND = 'heartbeat';
const HEARTBEAT_INTERVAL_MS = 5000;
/** What clients see of a thrown error, whose message can contain secrets. It is the AI SDK's own default. */
export const MASKED_ERROR_TEXT = 'An error occurred.';

/** The options of `writeAnswer`. */
export interface WriteAnswerOptions {
  /** Pass a higher number for each retry. It aborts the earlier attempt, and replaces its output. Default: 0. */
  readonly attempt?: number | undefined;
  /** Whether a failure will be retried. If so, it leaves the stream open, and clients wait. Default: `false`. */
  readonly willRetry?: boolean | undefined;
  /** Aborts the model and rejects the call, and leaves the stream open for another attempt. */
  readonly signal?: AbortSignal | undefined;
}

/** `'stopped'`: the stream was closed, as by `stopAnswer`. `'superseded'`: a higher attempt has started. */
export type AnswerOutcome = 'completed' | 'stopped' | 'superseded';

type Chunks = ReadableStream<UIMessageChunk>;

/**
 * Writes one answer to a stream, and closes the stream. It continues whether or not a client is connected.
 *
 * ```ts
 * await writeAnswer(stream, (abortSignal) => toUIMessageStream(streamText({ model, messages, abortSignal })));
 * ```
 * @param stream A stream for this answer alone.
 * @param generate Returns the UI message stream. Pass its argument to the model as `abortSignal`.
 * @param options The attempt's number, whether a failure will be retried, and a signal.
 * @throws The error of `generate` or of the store, or `STREAM_ABORTED` for an `error` or `abort` chunk.
 */
export async function writeAnswer(
  stream: Stream,
  generate: (abortSignal: AbortSignal) => Chunks | PromiseLike<Chunks>,
  options: WriteAnswerOptions = {},
): Promise<AnswerOutcome> {
  checkArgument('writeAnswer', 'generate', generate, functionValidator);
  checkOptions('writeAnswer', options, {
    attempt: nonNegativeIntegerValidator,
    willRetry: booleanValidator,
    signal: abortSignalValidator,
  });
  options.signal?.throwIfAborted();
  const producer = stream.producer({ id: 'answer', attempt: options.attempt });
  const controller = new AbortController();
  // A unique body makes a second writer with the same attempt number fail, instead of being deduplicated.
  const sendHeartbeat = (): Promise<unknown> =>
    producer.append([crypto.randomUUID()], { kind: HEARTBEAT_KIND });
  let errorText = MASKED_ERROR_TEXT;
  let heartbeats;
  try {
    // This fences earlier attempts, and fails before the model is called if the answer has been stopped.
    await sendHeartbeat();
    const signal = AbortSignal.any([
      producer.signal,
      controller.signal,
      ...(options.signal ? [options.signal] : []),
    ]);
    heartbeats = setInterval(
      () => void sendHeartbeat().catch((error: unknown) => controller.abort(error)),
      HEARTBEAT_INTERVAL_MS,
    );
    const appender = producer.appender();
    const write = (chunk: UIMessageChunk): void => {
      signal.throwIfAborted();
      // `signal` is not aborted here, so an `abort` chunk has another cause, such as the `timeout` of `streamText`.
      if (chunk.type === 'error' || chunk.type === 'abort') {
        if (chunk.type === 'error') errorText = chunk.errorText;
        const cause = chunk.type === 'error' ? errorText : (chunk.reason ?? 'The model was aborted.');
        throw new TideError('STREAM_ABORTED', `The answer failed: ${cause}`, {
          stream: stream.name,
          reason: errorText,
        });
      }
      // Tool results can hold values such as a Date. They are converted as the AI SDK's own response converts them.
      appender.append(JSON.parse(JSON.stringify(chunk)));
    };
    await (await generate(signal)).pipeTo(new WritableStream({ write }), { signal });
    await producer.finish();
    await stream.close();
    return 'completed';
  } catch (error) {
    controller.abort(error);
    // A writer that lost its stream to another must not close it.
    if (hasErrorCode(error, 'SEQUENCE_CONFLICT')) throw error;
    const finishError = await producer.finish().catch((cause: unknown) => cause);
    for (const cause of [error, finishError]) {
      if (hasErrorCode(cause, 'PRODUCER_FENCED')) return 'superseded';
      if (hasErrorCode(cause, 'STREAM_CLOSED')) return 'stopped';
    }
    if (!options.willRetry && !options.signal?.aborted)
      await stream.close({ error: errorText }).catch(() => {});
    throw error;
  } finally {
    clearInterval(heartbeats);
  }
}

/**
 * Stops an answer from any process: its model is aborted, and clients keep the output so far. It has no effect on an
 * answer that has ended.
 * @param stream The answer's stream.
 */
export async function stopAnswer(stream: Stream): Promise<void> {
  const { driver, name } = stream.intake;
  const chunk: UIMessageChunk = { type: 'abort' };
  try {
    await driver.run(name, { type: 'append', bodies: [JSON.stringify(chunk)], close: true });
  } catch (error) {
    if (!hasErrorCode(error, 'STREAM_CLOSED')) throw error;
  }
}
