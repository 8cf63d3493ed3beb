// The network of a pod whose containers are processes of this machine.
import { once } from "node:events";
import type { IncomingMessage } from "node:http";
import { connect, isIP, type Socket } from "node:net";
import type { PodNetwork } from "./runtime.ts";

export const LOOPBACK = "127.0.0.1";

/** Resolves to a socket that is connected. */
export type Dial = (host: string, port: number, abort?: AbortSignal) => Promise<Socket>;

export const MACHINE_NETWORK: PodNetwork = { ip: LOOPBACK, ...checksThrough(dialDirectly) };

export function checksThrough(dial: Dial): Pick<PodNetwork, "connect" | "get"> {
  return {
    async connect(host, port, abort) {
      (await dial(host, port, abort)).destroy();
    },

    async get(url, headerList, abort) {
      const isSecure = url.protocol === "https:";
      const { get } = await import("node:http");
      const tls = isSecure ? await import("node:tls") : undefined;
      const host = url.hostname.replace(/^\[(.*)\]$/, "$1");
      const socket = await dial(host, Number(url.port || (isSecure ? 443 : 80)), abort);
      try {
        const name = headerList.find(([key]) => key.toLowerCase() === "host")?.[1].replace(/:\d+$/, "") ?? host;
        const secured = tls?.connect({ socket, rejectUnauthorized: false, ...(!isIP(name) && { servername: name }) });
        const options = {
          path: url.pathname + url.search,
          headers: { host: url.host, ...Object.fromEntries(headerList) },
          signal: abort,
          createConnection: () => secured ?? socket,
        };
        const response = await new Promise<IncomingMessage>((settle, fail) => get(options, settle).on("error", fail));
        response.destroy();
        const { statusCode = 0 } = response;
        if (statusCode < 200 || statusCode >= 400) throw new Error(`HTTP status ${statusCode}`);
      } finally {
        socket.destroy();
      }
    },
  };
}

async function dialDirectly(host: string, port: number, abort?: AbortSignal): Promise<Socket> {
  const socket = connect(port, host);
  try {
    await once(socket, "connect", { signal: abort });
    return socket;
  } catch (error) {
    socket.destroy();
    throw error;
  }
}
