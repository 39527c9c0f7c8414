import { formatValue, TideError } from '../../core/errors.ts';
import type { Authorize } from '../../http/server/options.ts';

const LOOPBACK_HOST = /^(localhost|127(\.\d{1,3}){3}|::1|\[::1\])$/i;

/**
 * For a server without tokens: allows every request from this machine, but from a web page only if its origin is in
 * `origins`. The Host header is checked too, to prevent DNS rebinding.
 */
export function createLoopbackAuthorizer(address: string, origins: readonly string[]): Authorize {
  if (!LOOPBACK_HOST.test(address)) {
    const message = `--host ${address} is reachable from other machines, so it requires --tokens.`;
    throw new TideError('INVALID_OPTION', message, { option: 'host' });
  }
  return ({ request: { headers } }) => {
    const host = headers.get('host') ?? '';
    if (!LOOPBACK_HOST.test(host.replace(/:\d+$/, '')))
      throw new TideError('FORBIDDEN', `Host ${formatValue(host)} is not loopback, so --tokens is required.`);
    const origin = headers.get('origin');
    if (origin !== null && origin !== `http://${host}` && !origins.includes(origin))
      throw new TideError('FORBIDDEN', `Origin ${formatValue(origin)} is not allowed. Add it with --cors.`);
    return true;
  };
}
