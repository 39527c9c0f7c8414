import { formatValue, TideError } from '../core/errors.ts';
import { getRemoteClient, type RemoteClient, type StreamAddress } from '../http/client/remote-client.ts';
import type { FormatOptions } from '../sources/readers.ts';
import type { StartOptions } from '../stores/start.ts';
import { Stream } from '../stores/stream.ts';

/** A `File` or other `Blob`, a `URL`, or a stream of a `remoteStore`, whose bodies are read. */
export type WorkerInput<T = unknown> = Blob | URL | Stream<T>;

/** The options of the file's reader. `format` defaults to that of the extension, or else `'csv'`. */
export type FileOptions = FormatOptions;

/** The options of the file's reader, or the start position in the stream. */
export type WorkerReadOptions = FileOptions | StartOptions;

/** `name` is separate because Node drops it when it clones a `File`. */
interface NamedBlob {
  readonly blob: Blob;
  readonly name: string | undefined;
}

/** A cloneable input. A `Blob` arrives as a new object each time, so `fileId` identifies it. */
export type SerializedInput =
  | (NamedBlob & { readonly fileId: string; readonly read: FileOptions })
  | { readonly href: string; readonly read: FileOptions }
  | { readonly address: StreamAddress; readonly read: StartOptions };

/** Returns the kind of `input`, and throws `INVALID_OPTION` if it cannot be sent to a worker. */
export function classifyInput(
  functionName: string,
  input: WorkerInput<never>,
): NamedBlob | { readonly href: string } | { readonly client: RemoteClient } {
  // `instanceof` fails for an object from an iframe.
  const tag = Object.prototype.toString.call(input).slice(8, -1);
  if (tag === 'File' || tag === 'Blob') return { blob: input as Blob, name: (input as Partial<File>).name };
  if (tag === 'URL') return { href: (input as URL).href };
  const client = input instanceof Stream ? getRemoteClient(input) : undefined;
  if (client) return { client };
  const actual =
    input instanceof Stream ? 'a stream of a local store, or of one with a codec' : formatValue(input);
  throw new TideError(
    'INVALID_OPTION',
    `${functionName}: input must be a File, a Blob, a URL object or a stream of a remoteStore, not ${actual}.`,
    { option: 'input' },
  );
}
