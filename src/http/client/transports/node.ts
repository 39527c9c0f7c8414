import http from 'node:http';
import https from 'node:https';
import { Observable, Subject } from 'rxjs';
import type { Transport } from './transport.ts';

/** Uses Node's global keep-alive agents. Node's `fetch` costs several times as much CPU for each request. */
export const transport: Transport = ({ url, method, headers, body: requestBody }) =>
  new Observable((subscriber) => {
    const onError = (error: unknown): void => subscriber.error(error);
    const request = (url.startsWith('https:') ? https : http).request(
      url,
      { method, headers },
      (response) => {
        const body = new Subject<string>();
        response.setEncoding('utf8').on('error', onError);
        response.on('data', (chunk: string) => body.next(chunk));
        response.on('end', () => {
          body.complete();
          subscriber.complete();
        });
        subscriber.next({
          status: response.statusCode!,
          getHeader: (name) => response.headers[name]?.toString(),
          body,
        });
      },
    );
    request.on('error', onError).end(requestBody);
    // This has no effect once the socket is back in the agent's pool.
    return () => request.destroy();
  });
