import type { Observable } from 'rxjs';

export interface HttpRequest {
  readonly url: string;
  readonly method: 'GET' | 'POST';
  readonly headers: Readonly<Record<string, string>>;
  readonly body: string | undefined;
}

export interface HttpResponse {
  readonly status: number;
  /** Returns a header by its lowercase name. */
  readonly getHeader: (name: string) => string | undefined;
  /** The decoded chunks. It is hot, so subscribe synchronously. A failure is reported on the transport's Observable. */
  readonly body: Observable<string>;
}

/**
 * Sends one request without following redirects, emits the response, and completes when its body has ended.
 * Unsubscribing aborts it. `#transport` in package.json selects the default transport of each runtime.
 */
export type Transport = (request: HttpRequest) => Observable<HttpResponse>;
