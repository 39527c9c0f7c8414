import { map, type Observable } from 'rxjs';
import { offsetValidator, type Validators } from '../../core/options.ts';
import type { Page } from '../../core/page.ts';
import type { ByteInput, Digest, RangeReader } from '../bytes/input.ts';
import { defineSource, type ReadContext, type SourceBatch } from '../define-source.ts';
import { toFileError } from './errors.ts';
import { openRangeReader } from './range-input.ts';

export interface BinaryReaderOptions {
  /** Start after this offset. The first record has offset 0. Default: -1. */
  readonly after?: number | undefined;
}

export const BINARY_READER_VALIDATORS: Validators<BinaryReaderOptions> = { after: offsetValidator };

export interface BinaryFile extends RangeReader {
  readonly name: string | undefined;
}

export type ReadBatches<Options> = (
  file: BinaryFile,
  context: ReadContext,
  options: Options,
) => AsyncIterable<SourceBatch>;

/**
 * Defines a source over a format that needs random access.
 * @param loadDecoder Imports the decoder, so that `readRows` and the worker load it only for a file of this format.
 */
export function defineBinaryReader<Row, Options extends BinaryReaderOptions>(
  format: string,
  input: ByteInput,
  options: Options,
  loadDecoder: () => Promise<ReadBatches<Options>>,
): Observable<Page<Row>> {
  const { name, digest, replayable } = input;
  let latestDigest: Digest | undefined;

  async function* read(context: ReadContext): AsyncGenerator<SourceBatch> {
    const readBatches = await loadDecoder();
    try {
      const reader = await openRangeReader(
        input,
        context.subscription,
        context.contentHash && latestDigest?.version,
      );
      yield* readBatches({ ...reader, name }, context, options);
    } catch (error) {
      throw toFileError(error, format, name);
    }
  }

  const getContentHash = digest && (() => digest().pipe(map((result) => (latestDigest = result).hash)));
  return defineSource({
    name: format,
    label: name,
    read,
    getContentHash,
    options,
    after: options.after,
    replayable,
  }) as Observable<Page<Row>>;
}
