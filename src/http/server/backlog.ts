import { firstValueFrom } from 'rxjs';
import { getRangeAfter, type Driver, type Range, type ReadResponse } from '../../stores/driver.ts';
import { estimateByteLength } from '../client/wire.ts';

/** Bounds an HTTP response of tiny records, whose headers are larger than their bodies. */
const MAX_READ_COUNT = 32;

export function readOnce(driver: Driver, name: string, range: Range): Promise<ReadResponse> {
  return firstValueFrom(driver.read(name, { ...range, follow: false }));
}

/** Reads once, and continues while there is more, until the records total about `byteLength`. */
export async function readBacklog(
  driver: Driver,
  name: string,
  range: Range,
  byteLength: number,
): Promise<ReadResponse[]> {
  let last = await readOnce(driver, name, range);
  const responses = [last];
  while (last.behind && (byteLength -= estimateByteLength(last)) > 0 && responses.length < MAX_READ_COUNT) {
    range = getRangeAfter(range, last);
    try {
      responses.push((last = await readOnce(driver, name, range)));
    } catch {
      // The earlier responses are valid. The client gets this error when it requests the rest.
      break;
    }
  }
  return responses;
}
