export type { RemoteRequestOptions } from './http/server/requests/options.ts';
export { streamHandler, type StreamHandler } from './http/server/handler.ts';
export type { Access, Action, Authorize, StreamHandlerOptions, Verdict } from './http/server/options.ts';
export type { RateLimits } from './http/server/rate-limit.ts';
