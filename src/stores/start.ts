import { TideError } from '../core/errors.ts';
import {
  abortSignalValidator,
  offsetValidator,
  checkOptions,
  createEnumValidator,
  type Validators,
} from '../core/options.ts';
import { identifierValidator, nonNegativeIntegerValidator } from './checks.ts';
import { parseCursor } from './cursor.ts';
import type { ProducerAttempt, Range } from './driver.ts';

/** The start of a read. Set at most one. Default: the oldest retained record. */
export interface StartOptions {
  /** After the `cursor` of an earlier read, or after an offset. Only a cursor detects that the stream was replaced. */
  readonly after?: string | number | undefined;
  /** At the first record appended at or after this time. */
  readonly since?: Date | number | undefined;
  /** At the next record to be appended. */
  readonly from?: 'now' | undefined;
}

/** The options of `Stream.read` and `Stream.values`. */
export interface ReadOptions extends StartOptions {
  /**
   * Stop with `Done` at the last record of this producer, once its latest attempt has called `finish()`. With an
   * `attempt`, the `finish()` of a lower one does not count. Default: read until the stream is closed.
   */
  readonly untilFinished?: string | ProducerAttempt | undefined;
  /** Aborting it fails the read with its reason. */
  readonly signal?: AbortSignal | undefined;
}

export const START_VALIDATORS: Validators<StartOptions> = {
  after: [
    `the cursor of an earlier read, or ${offsetValidator[0]}`,
    (value) => offsetValidator[1](typeof value === 'string' ? parseCursor(value)?.after : value),
  ],
  since: [
    'a Date, or milliseconds since 1970',
    (value) => Number.isFinite(value instanceof Date ? value.getTime() : value),
  ],
  from: /* @__PURE__ */ createEnumValidator('now'),
};

function toProducerAttempt(producer: string | ProducerAttempt): ProducerAttempt {
  return typeof producer === 'string'
    ? { id: producer, attempt: 0 }
    : { id: producer?.id, attempt: producer?.attempt };
}

export const READ_VALIDATORS: Validators<ReadOptions> = {
  ...START_VALIDATORS,
  untilFinished: [
    "a producer's id, or an object with its id and attempt",
    (value) => {
      const { id, attempt } = toProducerAttempt(value as ProducerAttempt);
      return identifierValidator[1](id) && nonNegativeIntegerValidator[1](attempt);
    },
  ],
  signal: abortSignalValidator,
};

export function toRange(functionName: string, options: ReadOptions): Range {
  checkOptions(functionName, options, READ_VALIDATORS);
  const { after, since, from, untilFinished } = options;
  if ([after, since, from].filter((start) => start !== undefined).length > 1) {
    throw new TideError('INVALID_OPTION', `${functionName}: pass only one of after, since and from.`);
  }
  return {
    ...(typeof after === 'string' ? parseCursor(after) : { after }),
    since: since?.valueOf(),
    from,
    ...(untilFinished !== undefined && { untilFinished: toProducerAttempt(untilFinished) }),
  };
}
