// How a server is reached: through a private network of the run, through a proxy, or directly.
import type http from "node:http";
import https from "node:https";
import type { Duplex } from "node:stream";
import { agentFactory, proxyFor } from "../util/proxy.ts";
import { secureContextFor, type TlsSettings } from "../util/trust.ts";
import type { TransferContext } from "./context.ts";
import { STALL_TIMEOUT_MS } from "./errors.ts";

type Network = Pick<TransferContext, "tunnelTo" | "signal">;

interface AgentSettings extends TlsSettings {
  /** Its owner must then destroy it. */
  readonly keepAlive?: boolean;
}

/** Each connection takes the tunnel to its host, if there is one. That covers redirects too. */
function withTunnels(agent: http.Agent, { tunnelTo, signal }: Network): http.Agent {
  if (!tunnelTo) return agent;
  const connect = agent.createConnection.bind(agent);
  const open = async (options: http.ClientRequestArgs): Promise<Duplex | null | undefined> => {
    const host = options.host ?? "";
    const tunnel = await tunnelTo(host);
    signal?.throwIfAborted();
    const socket = await tunnel?.dial(host, Number(options.port), signal);
    if (!socket) return connect(options);
    return agent instanceof https.Agent ? connect(Object.assign({ socket }, options)) : socket;
  };
  agent.createConnection = (options, done: (error: Error | null, socket?: Duplex) => void): undefined => {
    // A request notices an abort only once it has a socket, and the look-up of a name cannot be stopped.
    const stop = (): void => done(new Error("stopped"));
    signal?.addEventListener("abort", stop);
    void open(options)
      .then((socket) => done(null, socket ?? undefined), done)
      .finally(() => signal?.removeEventListener("abort", stop));
  };
  return agent;
}

/** For the requests to one server. A proxy has no way into the run's network. */
export async function agentFor(
  server: URL,
  network: Network = {},
  { keepAlive = false, ...tls }: AgentSettings = {},
): Promise<http.Agent> {
  const proxy = proxyFor(server);
  const isDirect = proxy === undefined || (await network.tunnelTo?.(server.hostname)) !== undefined;
  const create = await agentFactory(server, isDirect ? undefined : proxy);
  const agent = create(
    server.protocol === "https:" ? { keepAlive, secureContext: secureContextFor(tls) } : { keepAlive },
  );
  return isDirect ? withTunnels(agent, network) : agent;
}

/** Every request passes through this method, which Node's types leave out. */
type OpenAgent = http.Agent & { addRequest(request: http.ClientRequest, options: http.ClientRequestArgs): void };

/**
 * For an SDK, which may have no limit on a silence, and asks for its tokens at a host that may need another route than
 * the server. Its owner must destroy it.
 */
export async function agentForSdk(server: URL, network: Network, authority?: string): Promise<http.Agent> {
  const open = (url: URL): Promise<OpenAgent> =>
    agentFor(url, network, { keepAlive: true, authority }) as Promise<OpenAgent>;
  const agent = await open(server);
  const [addRequest, destroy] = [agent.addRequest.bind(agent), agent.destroy.bind(agent)];
  const others = new Map<string, Promise<OpenAgent>>();
  agent.addRequest = (request, options) => {
    const host = String(request.getHeader("host"));
    request.setTimeout(STALL_TIMEOUT_MS, () =>
      request.destroy(Object.assign(new Error(`${host} stopped answering: ETIMEDOUT`), { code: "ETIMEDOUT" })),
    );
    if (host === server.host) return addRequest(request, options);
    const other = others.get(host) ?? open(new URL(`${server.protocol}//${host}`));
    others.set(host, other);
    other.then((each) => each.addRequest(request, options)).catch((error: Error) => request.emit("error", error));
  };
  agent.destroy = () => {
    destroy();
    for (const other of others.values()) other.then((each) => each.destroy()).catch(() => {});
  };
  return agent;
}
