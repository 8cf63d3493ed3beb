// `fetch`, through the proxy and with the authorities that every other connection has.
import type { fetch } from "undici";
import { proxyFor } from "./proxy.ts";
import { secureContextFor } from "./trust.ts";

export interface FetchOptions {
  /** Trusted besides. */
  readonly authority?: string | undefined;
  readonly trustsAnyone?: boolean | undefined;
}

/** For requests to this server, or to others beside it. */
export async function fetchFor(server: URL, { authority, trustsAnyone }: FetchOptions = {}): Promise<typeof fetch> {
  const undici = await import("undici");
  const tls = { secureContext: secureContextFor({ authority }), rejectUnauthorized: !trustsAnyone };
  const proxy = proxyFor(server);
  const dispatcher = proxy
    ? new undici.ProxyAgent({ uri: proxy.href, requestTls: tls })
    : new undici.Agent({ connect: tls });
  return (url, init) => undici.fetch(url, { ...init, dispatcher });
}
