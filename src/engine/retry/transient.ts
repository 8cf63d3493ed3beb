/** What `retryPolicy: OnTransientError` looks for in a node's message. */
const TRANSIENT_PHRASES = [
  "i/o timeout",
  "connection timed out",
  "connection reset by peer",
  "connect: connection refused",
  "net/http: TLS handshake timeout",
  "Connection closed by foreign host",
  "invalid connection",
  "http2: client connection lost",
  "http2: server sent GOAWAY and closed the connection",
  "unexpected error when reading response body",
  "stream error when reading response body",
  "request did not complete within requested timeout",
  "client rate limiter Wait returned an error",
  "etcdserver: leader changed",
  "etcdserver: request timed out",
  "etcdserver: too many requests",
  "upper: no more rows in",
];

export function looksTransient(message: string): boolean {
  return TRANSIENT_PHRASES.some((phrase) => message.includes(phrase));
}
