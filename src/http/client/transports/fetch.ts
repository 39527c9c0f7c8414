import { Observable, Subject } from 'rxjs';
import type { Transport } from './transport.ts';

export function createFetchTransport(fetchFunction: typeof fetch): Transport {
  return ({ url, ...init }) =>
    new Observable((subscriber) => {
      const controller = new AbortController();
      async function sendRequest(): Promise<void> {
        // With `redirect: 'error'`, Node drops the signal at the next garbage collection and the abort has no effect.
        const response = await fetchFunction(url, { ...init, signal: controller.signal, redirect: 'manual' });
        const body = new Subject<string>();
        subscriber.next({
          status: response.status,
          getHeader: (name) => response.headers.get(name) ?? undefined,
          body,
        });
        const sink = new WritableStream<string>({ write: (chunk) => body.next(chunk) });
        await response.body?.pipeThrough(new TextDecoderStream()).pipeTo(sink);
        body.complete();
        subscriber.complete();
      }
      sendRequest().catch((error: unknown) => subscriber.error(error));
      return () => controller.abort();
    });
}

export const transport: Transport = /* @__PURE__ */ createFetchTransport((url, init) => fetch(url, init));
