// Probes, hooks, HTTP templates and transfers connect from inside a pod's network, which this process cannot join.
// A small Node process in there opens each connection and hands its socket over.
import { lookup } from "node:dns/promises";
import { EventEmitter, once } from "node:events";
import { Socket } from "node:net";
import { basename } from "node:path";
import * as z from "zod";
import { type Dial, LOOPBACK } from "../machine-network.ts";
import { type HelperOptions, inNetworkOf, startHelper } from "./namespaces.ts";

/** Tries each address in turn. The socket is paused so that nothing is read on this side. */
const PROGRAM = `
const dial = ({ id, port, addresses: [address, ...others] }, firstError) => {
  const socket = require("net").connect(port, address).pause();
  socket.on("connect", () => process.send({ id }, socket));
  socket.on("error", ({ message, code }) => {
    const error = firstError ?? { message, code };
    if (others.length > 0) dial({ id, port, addresses: others }, error);
    else process.send({ id, error });
  });
};
process.on("message", (order) => dial(order)).on("disconnect", () => process.exit());
console.log("ready");`;

const errorSchema = z.object({ message: z.string(), code: z.string().optional() });
const answerSchema = z.object({ id: z.string(), error: errorSchema.optional() });

export async function startDialer(
  holder: number,
  podIP: string,
  options: HelperOptions,
): Promise<{ dial: Dial; close: () => void }> {
  // Electron, or a program with Node built in, would run itself again.
  const node = basename(process.execPath).startsWith("node") ? process.execPath : "node";
  const { process: child } = await startHelper([...inNetworkOf(holder), node, "-e", PROGRAM], options, "ipc");
  const answers = new EventEmitter().setMaxListeners(0);
  child.on("message", (message, socket) => {
    const { id, error } = answerSchema.parse(message);
    if (socket instanceof Socket) socket.on("error", () => undefined);
    const isAwaited = answers.emit(id, socket ?? error);
    if (!isAwaited && socket instanceof Socket) socket.destroy();
  });

  let orders = 0;
  const dial: Dial = async (host, port, abort) => {
    const found = (await lookup(host, { all: true })).map(({ address }) => address);
    const id = String((orders += 1));
    const addresses = host === podIP ? [podIP, LOOPBACK] : found;
    child.send({ id, port, addresses }, (error) => error && answers.emit(id, error));
    const answer: unknown = (await once(answers, id, { signal: abort }))[0];
    if (answer instanceof Socket) return answer;
    const { message, code } = errorSchema.safeParse(answer).data ?? { message: "the connection was closed" };
    throw Object.assign(new Error(message), { code });
  };
  return { dial, close: () => void child.kill("SIGKILL") };
}
