import { formatValue, TideError } from '../../../core/errors.ts';
import { createBadRequestError } from '../body.ts';

const PATH_PREFIX = '/v1/stream/';

/** Returns the stream name in a path such as `/v1/stream/chat/42`. `basePath` is skipped, because it may contain the same prefix. */
export function parseStreamName(path: string, basePath = ''): string {
  const index = path.indexOf(PATH_PREFIX, path.startsWith(basePath) ? basePath.length - 1 : 0);
  if (index < 0)
    throw createBadRequestError(
      `${formatValue(path)} is not the path of a stream, which contains ${PATH_PREFIX}.`,
    );
  let name: string;
  try {
    name = decodeURIComponent(path.slice(index + PATH_PREFIX.length));
  } catch {
    throw new TideError('INVALID_NAME', `${formatValue(path)} has an invalid percent-encoding.`);
  }
  if (/^__ds(\/|$)/.test(name))
    throw new TideError('UNKNOWN_ROUTE', '__ds is reserved for subscriptions, which are not supported.');
  return name;
}
