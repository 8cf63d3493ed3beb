// Pods with no network of their own have this machine's ports. Each gets those that it names for itself alone, or
// its probes and its clients would talk to some other server.
import { createServer } from "node:net";
import type { Container } from "../../../../model/manifest/schema/kubernetes.ts";
import { hasCode } from "../../../../util/errors.ts";
import { LOOPBACK } from "../../runtimes/machine-network.ts";

export interface PortHolder {
  readonly name: string;
  readonly isDaemon: boolean;
}

export class PortTakenError extends Error {
  override readonly name = "PortTakenError";
  /** Whether it is taken by a step that will end by itself. */
  readonly willBeFreed: boolean;

  constructor(port: number, holder: PortHolder | undefined) {
    const by = holder ? `pod ${holder.name}` : "another program";
    super(`port ${port} is in use by ${by}, and this pod shares this machine's ports`);
    this.willBeFreed = holder?.isDaemon === false;
  }
}

/** One process may drive several runs. */
const holders = new Map<number, PortHolder>();

/** Takes all of the containers' ports or none, and resolves to the function that gives them back. */
export async function claimPorts(containers: readonly Container[], claimant: PortHolder): Promise<() => void> {
  const ports = new Set(containers.flatMap(portsOf));
  for (const port of ports) if (holders.has(port)) throw new PortTakenError(port, holders.get(port));
  for (const port of ports) holders.set(port, claimant);
  const release = (): void => {
    for (const port of ports) if (holders.get(port) === claimant) holders.delete(port);
  };
  for (const port of ports) {
    if (await isFree(port)) continue;
    release();
    throw new PortTakenError(port, undefined);
  }
  return release;
}

function portsOf({ ports = [], startupProbe, readinessProbe, livenessProbe }: Container): number[] {
  const declared = ports.filter(({ protocol }) => (protocol || "TCP") === "TCP").map((port) => port.containerPort);
  const probed = [startupProbe, readinessProbe, livenessProbe]
    .flatMap((probe) => probe?.httpGet ?? probe?.tcpSocket ?? [])
    .filter(({ host }) => !host)
    .map(({ port }) => port);
  return [...declared, ...probed].map(Number).filter((port) => Number.isInteger(port) && port > 0 && port < 65_536);
}

/** Any other failure, such as a port that needs root, is the step's own to meet and to report. */
function isFree(port: number): Promise<boolean> {
  return new Promise((settle) => {
    const server = createServer((socket) => socket.destroy());
    server.once("error", (error) => settle(!hasCode(error, "EADDRINUSE")));
    server.listen(port, LOOPBACK, () => server.close(() => settle(true)));
  });
}
