import type { ErrorData } from '../../core/errors.ts';
import type { Batch } from '../../stores/batch.ts';
import { isPlainAppend, type Command, type Range, type ReadResponse } from '../../stores/driver.ts';
import type { ProducerStamp } from '../../stores/types.ts';

// The wire format of `remoteStore` and `streamHandler`. Bodies are sent as their stored JSON text, after a header
// line of JSON, so that neither side escapes or parses a body only to transfer it.

export const LINES_TYPE = 'application/vnd.rx-tide.lines';
/** A vendor type distinguishes an rx-tide server from anything else that responds at the URL. */
export const RESPONSE_TYPE = 'application/vnd.rx-tide+json';
export const MAX_COMMANDS = 1000;
export const MAX_CHANNELS = 250;
/** The limit on the body of a request to `/v1/follow`. It is below nginx's default limit. */
export const MAX_FOLLOW_BYTES = 1_024_000;
/** The largest size that a catch-up request can ask for. The last batch may exceed it. */
export const MAX_RESPONSE_BYTES = 2 * 1024 * 1024;

/** The outcome of one command of a request. For a successful plain append it is only the first offset. */
export type Outcome = number | { readonly result: unknown } | { readonly error: ErrorData };

/** One of the live reads that share a connection. */
export interface ChannelRequest {
  /** Default: the root namespace. */
  readonly namespace?: string;
  readonly stream: string;
  readonly range?: Range;
  /** Instead of a range: a request for the server to run. The channel then carries its chunks. */
  readonly process?: object;
}

export interface ServerEvent {
  readonly event: string;
  readonly data: string;
}

/** A forced delete has a route of its own, because it requires admin access. */
export function getRoute(command: Command): string {
  return command.type === 'delete' && command.force ? 'force-delete' : command.type;
}

/** Repeated records may be stored twice, and a repeated delete may remove a stream that was created again. */
export function isIdempotent(command: Command): boolean {
  if (command.type === 'append') return command.bodies.length === 0;
  return command.type !== 'delete' && command.type !== 'import';
}

/** JSON has no Infinity. In a command or a range, it is equivalent to omitting the field. */
export function toJson(value: unknown): string {
  return JSON.stringify(value, (_, field: unknown) => (field === Infinity ? undefined : field));
}

/** Encodes a line of commands, with `bodies` as a count, then one line for each body. A plain append is only its count. */
export function encodeCommands(commands: readonly Command[]): string {
  const lines = [''];
  const headers = commands.map((command) => {
    if (!('bodies' in command) || !command.bodies) return command;
    for (const body of command.bodies) lines.push(body);
    return isPlainAppend(command) ? command.bodies.length : { ...command, bodies: command.bodies.length };
  });
  lines[0] = toJson(headers);
  return lines.join('\n');
}

type BatchHeader = [
  count: number,
  length: number,
  bytes: number,
  time: number,
  kind: string,
  producer?: ProducerStamp,
];
type ResponseHeader = Omit<ReadResponse, 'batches'> & { readonly batches: readonly BatchHeader[] };

/** Encodes a header line, followed by the concatenated text of the batches. */
export function encodeReadResponse(response: ReadResponse): string {
  let payload = '';
  const batches = response.batches.map(({ count, text, bytes, time, kind, producer }): BatchHeader => {
    payload += text;
    return producer
      ? [count, text.length, bytes, time, kind, producer]
      : [count, text.length, bytes, time, kind];
  });
  return `${JSON.stringify({ ...response, batches })}\n${payload}`;
}

/** Decodes concatenated responses. */
export function decodeReadResponses(encoded: string): ReadResponse[] {
  const responses: ReadResponse[] = [];
  for (let index = 0; index < encoded.length;) {
    const header = JSON.parse(
      encoded.slice(index, (index = encoded.indexOf('\n', index) + 1)),
    ) as ResponseHeader;
    let nextOffset = header.batches.reduce((offset, [count]) => offset - count, header.lastOffset + 1);
    const batches = header.batches.map(([count, length, bytes, time, kind, producer]): Batch => {
      const text = encoded.slice(index, (index += length));
      if (text.length < length) throw new SyntaxError('The read response is truncated.');
      nextOffset += count;
      return { first: nextOffset - count, count, time, kind, producer, text, bytes };
    });
    responses.push({ ...header, batches });
  }
  return responses;
}

/** Returns the approximate encoded size of a response's records. */
export function estimateByteLength({ batches }: ReadResponse): number {
  return batches.reduce(
    (sum, { text, kind, producer }) => sum + text.length + kind.length + (producer?.id.length ?? 0),
    0,
  );
}
