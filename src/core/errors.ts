import type { ErrorCode } from './codes/index.ts';

export type ErrorDetails = Readonly<Record<string, unknown>>;

export interface TideErrorOptions extends ErrorOptions {
  /** A sentence, appended to the message, that says how to fix the error with the option in `details.option`. */
  readonly hint?: string | undefined;
}

/** A `TideError` as plain data, to send across a worker boundary or a network. */
export interface ErrorData {
  readonly code: ErrorCode;
  readonly message: string;
  readonly details: ErrorDetails;
}

/** The error type of rx-tide. `code` and `details` are stable; the message names the cause, location and fix. */
export class TideError extends Error {
  override readonly name = 'TideError';
  readonly code: ErrorCode;
  readonly details: ErrorDetails;
  readonly #problem: string;

  /**
   * Creates an error, for example in a custom source or store backend.
   * @param code The stable error code.
   * @param problem The message, to which `options.hint` is appended.
   * @param details JSON values that describe the error. Default: none.
   * @param options `cause` and `hint`.
   */
  constructor(code: ErrorCode, problem: string, details: ErrorDetails = {}, options?: TideErrorOptions) {
    super(options?.hint ? `${problem} ${options.hint}` : problem, options);
    this.code = code;
    this.details = details;
    this.#problem = problem;
  }

  /** The message without its hint, for an interface that names `details.option` in its own syntax. */
  get problem(): string {
    return this.#problem;
  }

  /** Restores an error from the result of `toJSON`. */
  static fromJSON({ code, message, details }: ErrorData): TideError {
    return new TideError(code, message, details);
  }

  /** Returns the code, message and details as plain data, to send across a worker boundary or a network. */
  toJSON(): ErrorData {
    return { code: this.code, message: this.message, details: this.details };
  }
}

/** Whether `error` is a `TideError` with one of the codes. */
export function hasErrorCode(error: unknown, ...codes: ErrorCode[]): boolean {
  return error instanceof TideError && codes.includes(error.code);
}

export function getErrorMessage(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** Formats a value for an error message. Strings are quoted, and the result is truncated to 80 characters. */
export function formatValue(value: unknown): string {
  const text =
    typeof value === 'string'
      ? JSON.stringify(value)
      : typeof value === 'object' && value !== null && !(value instanceof Date)
        ? Object.prototype.toString.call(value).replace('object ', '')
        : String(value);
  return text.length > 80 ? `${text.slice(0, 79)}…` : text;
}
