// The network of a pod whose containers are processes of this machine.
import { once } from "node:events";
import type { IncomingMessage } from "node:http";
import { connect } from "node:net";
import type { PodNetwork } from "./runtime.ts";

export const LOOPBACK = "127.0.0.1";

export const MACHINE_NETWORK: PodNetwork = {
  ip: LOOPBACK,

  async connect(host, port, abort) {
    const socket = connect(port, host);
    await once(socket, "connect", { signal: abort }).finally(() => socket.destroy());
  },

  async get(url, headers, abort) {
    const { get } = await (url.protocol === "https:" ? import("node:https") : import("node:http"));
    const options = { headers: Object.fromEntries(headers), signal: abort, agent: false, rejectUnauthorized: false };
    const response = await new Promise<IncomingMessage>((settle, fail) => get(url, options, settle).on("error", fail));
    response.destroy();
    const { statusCode = 0 } = response;
    if (statusCode < 200 || statusCode >= 400) throw new Error(`HTTP status ${statusCode}`);
  },
};
