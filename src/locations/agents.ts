// HTTP agents that reach a private network of the run, where it has one.
import http from "node:http";
import https from "node:https";
import type { Duplex } from "node:stream";
import type { TransferContext } from "./context.ts";

type Network = Pick<TransferContext, "tunnelTo" | "signal">;

/** Each connection takes the tunnel to its host, if there is one. That covers redirects too. */
export function withTunnels<Agent extends http.Agent>(agent: Agent, { tunnelTo, signal }: Network): Agent {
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

/** For one request. */
export function agentFor({ protocol }: URL, network: Network): http.Agent {
  return withTunnels(protocol === "https:" ? new https.Agent() : new http.Agent(), network);
}
