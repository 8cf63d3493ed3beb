// What a probe or a lifecycle hook does, once.
import { isIPv6 } from "node:net";
import type { Container } from "../../../../model/manifest/schema/kubernetes.ts";
import type { PodNetwork, StartedContainer } from "../../runtimes/runtime.ts";
import { pause } from "../pod/waiting.ts";

export type Action = NonNullable<NonNullable<Container["lifecycle"]>["preStop"]>;

export interface ActionTarget {
  readonly container: Container;
  readonly started: StartedContainer;
  readonly network: PodNetwork | undefined;
}

/** Rejects if the action fails. */
export async function perform(action: Action, target: ActionTarget, abort: AbortSignal): Promise<void> {
  const { container, started, network } = target;
  const { exec, tcpSocket, httpGet, sleep } = action;
  const [program, ...args] = exec?.command ?? [];
  if (program !== undefined) return started.exec([program, ...args], abort);
  if (sleep) return pause(sleep.seconds * 1000, abort);
  if (tcpSocket && network)
    return network.connect(tcpSocket.host || network.ip, portOf(tcpSocket.port, container), abort);
  if (!httpGet || !network) throw new Error("it names no action");

  const { path = "", port, httpHeaders = [] } = httpGet;
  const host = httpGet.host || network.ip;
  const scheme = httpGet.scheme === "HTTPS" ? "https" : "http";
  const origin = `${scheme}://${isIPv6(host) ? `[${host}]` : host}:${portOf(port, container)}`;
  const headers = httpHeaders.map(({ name, value }) => [name, value] as const);
  return network.get(new URL(`${origin}/${path.replace(/^\//, "")}`), headers, abort);
}

function portOf(port: string | number | undefined, { ports = [] }: Container): number {
  const number = ports.find(({ name }) => name !== undefined && name === port)?.containerPort ?? Number(port);
  if (!(Number.isInteger(number) && number > 0 && number < 65_536)) throw new Error(`there is no port "${port ?? ""}"`);
  return number;
}
