import { firstValueFrom, from, timeout } from 'rxjs';
import type { ServerContext } from './context.ts';
import { createJsonResponse } from './responses.ts';

const HEALTH_TIMEOUT_MS = 2000;

/** Responds with 200 while the store responds. It requires no credentials, and reveals nothing else. */
export async function checkHealth({ store, isDraining }: ServerContext): Promise<Response> {
  if (isDraining) return createJsonResponse({ status: 'draining' }, 503);
  return firstValueFrom(from(store.list({ limit: 1 })).pipe(timeout(HEALTH_TIMEOUT_MS))).then(
    () => createJsonResponse({ status: 'ok' }),
    () => createJsonResponse({ status: 'store unavailable' }, 503),
  );
}
