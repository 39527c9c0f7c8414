import { getErrorMessage, TideError } from '../../core/errors.ts';

/** The maximum decompressed size of a Parquet page or footer, and of an Arrow message or buffer. */
export const MAX_BLOCK_BYTES = 2 ** 30;

/** Throws unless `condition` holds. The reader reports the error as `MALFORMED_FILE`. */
export function assertValid(condition: unknown, problem: string): asserts condition {
  if (!condition) throw new Error(problem);
}

/** A problem with a file's content, before the file's name is known. */
export class ContentError extends Error {
  readonly code: 'UNSUPPORTED_FILE' | 'INPUT_TOO_LARGE';

  constructor(code: ContentError['code'], problem: string) {
    super(problem);
    this.code = code;
  }
}

export function checkBlockSize(description: string, byteLength: number): void {
  assertValid(byteLength >= 0, `${description} has a negative size`);
  if (byteLength > MAX_BLOCK_BYTES)
    throw new ContentError(
      'INPUT_TOO_LARGE',
      `${description} has ${byteLength} bytes, and the limit is 1 GiB`,
    );
}

/**
 * Converts any failure of a decoder to a `TideError`.
 * @param location The part of the file, such as `column "price" of row group 2`.
 */
export function toFileError(
  cause: unknown,
  format: string,
  file: string | undefined,
  location?: string,
): TideError {
  if (cause instanceof TideError) return cause;
  const subject = `${file ?? 'The input'}${location ? `, ${location},` : ''}`;
  if (cause instanceof ContentError)
    return new TideError(cause.code, `${subject} cannot be read: ${cause.message}.`, { file });
  const message = `${subject} is corrupt, truncated or not in the ${format} format: ${getErrorMessage(cause).replace(/\.$/, '')}.`;
  return new TideError('MALFORMED_FILE', message, { file }, { cause });
}

/**
 * Returns a `catch` handler for the import of an optional peer dependency. Bundlers tolerate a missing package only
 * if `.catch` is called directly on the `import()`.
 */
export function reportMissingPeer(purpose: string, ...packageNames: string[]): (cause: unknown) => never {
  return (cause) => {
    const hint = `Run: npm install ${packageNames.join(' ')}`;
    const problem = `${purpose} requires ${packageNames.join(' and ')}, which could not be loaded.`;
    throw new TideError('MISSING_DEPENDENCY', problem, { packages: packageNames }, { cause, hint });
  };
}
