// Which proxy leads to a server, by the rules that Go programs follow, and the agents that use it.
import * as http from "node:http";
import * as https from "node:https";
import { BlockList, isIP } from "node:net";

const PROTOCOLS = ["http:", "https:", "socks5:", "socks5h:"];

export class ProxyError extends Error {}

export type AgentFactory = (options: https.AgentOptions) => http.Agent;

/** A kubeconfig's own `proxy-url` wins, and knows no exceptions. */
export function proxyFor(server: URL, proxyUrl?: string, env = process.env): URL | undefined {
  if (proxyUrl !== undefined) return parseProxy(proxyUrl, "proxy-url");
  const variable = server.protocol === "https:" ? "HTTPS_PROXY" : "HTTP_PROXY";
  const read = (name: string): string => env[name] || env[name.toLowerCase()] || "";
  const exceptions = ["localhost", "127.0.0.0/8", "::1", ...read("NO_PROXY").toLowerCase().split(",")];
  if (read(variable) === "" || exceptions.some((entry) => covers(entry.trim(), server))) return undefined;
  return parseProxy(read(variable), variable);
}

function parseProxy(text: string, source: string): URL {
  const address = text.includes("://") ? text : `http://${text}`;
  const url = URL.canParse(address) ? new URL(address) : undefined;
  if (url && PROTOCOLS.includes(url.protocol)) return url;
  // Not quoted, since it may hold a password.
  throw new ProxyError(`${source} must be an http://, https:// or socks5:// address`);
}

/** An entry of NO_PROXY is `*`, a range, or an address or domain with an optional port. */
function covers(entry: string, server: URL): boolean {
  if (entry === "*") return true;
  const host = server.hostname.replace(/^\[(.*)]$/, "$1");
  const [, bracketed, plain, port] = /^(?:\[(.+)]|([^:]+)):(\d+)$/.exec(entry) ?? [];
  if (port !== undefined && port !== (server.port || (server.protocol === "https:" ? "443" : "80"))) return false;
  const pattern = bracketed ?? plain ?? entry;
  if (isIP(host)) return isInRange(host, pattern);
  const domain = pattern.replace(/^\*\./, ".");
  return domain.startsWith(".") ? host.endsWith(domain) : host === domain || host.endsWith(`.${domain}`);
}

function isInRange(address: string, range: string): boolean {
  const [family, bits] = isIP(address) === 6 ? (["ipv6", 128] as const) : (["ipv4", 32] as const);
  const [, network = "", prefix = bits] = /^([^/]+)(?:\/(\d+))?$/.exec(range) ?? [];
  if (isIP(network) !== isIP(address) || Number(prefix) > bits) return false;
  const list = new BlockList();
  list.addSubnet(network, Number(prefix), family);
  return list.check(address, family);
}

export async function agentFactory(server: URL, proxy: URL | undefined): Promise<AgentFactory> {
  const isPlain = server.protocol === "http:";
  if (proxy === undefined) return (options) => new (isPlain ? http : https).Agent(options);
  if (proxy.protocol.startsWith("socks")) {
    const { SocksProxyAgent } = await import("socks-proxy-agent");
    // The server's name may be known only beyond the proxy, so that is where it is looked up.
    return (options) => new SocksProxyAgent(proxy.href.replace(/^socks5:/, "socks5h:"), options);
  }
  if (isPlain) {
    // Most proxies allow CONNECT only to port 443, so this hands them the request itself.
    const { HttpProxyAgent } = await import("http-proxy-agent");
    return (options) => new HttpProxyAgent(proxy, options);
  }
  const { HttpsProxyAgent } = await import("hpagent");
  return (options) => new HttpsProxyAgent({ ...options, proxy });
}
