/** Errors of streams over HTTP. */
export const HTTP_CODES = {
  BAD_REQUEST: 'A request to the server has a malformed header, parameter or body.',
  BODY_TOO_LARGE: 'A request body exceeds the size limit of the server or of a proxy.',
  BODY_CONSUMED: "A framework's body parser read the request before `streamHandler` could.",
  UNAUTHENTICATED: 'The request has no valid credentials.',
  FORBIDDEN: 'The credentials do not allow this action on this stream or namespace.',
  UNKNOWN_ROUTE: 'The server has no route for that path and method.',
  RATE_LIMITED:
    'The namespace has too many requests or open reads. `details.retryAfter` says when to try again.',
  SERVER_FAILED: 'The server had an unexpected error, which it reported to its `onError`.',
  BAD_RESPONSE: 'The response at that URL is not from an rx-tide server.',
  FORWARDING_LOOP: 'Servers forward a namespace to each other in a cycle.',
} as const;
